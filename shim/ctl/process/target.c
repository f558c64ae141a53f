#include "shim/ctl/process/target.h"

#include "plan/threads/libraries.h"
#include "plan/threads/runtime_table.h"
#include "shim/ctl/common/cli.h"
#include "shim/ctl/process/client.h"
#include "shim/ctl/process/engine.h"
#include "shim/ctl/process/processes.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOOK_SECONDS 0.2

/* The signs of an engine, weakest first. */
enum sign { SIGN_NONE, SIGN_LIBRARY, SIGN_BUSY, SIGN_PLACED };

static bool is_engine_library(const char *file_name) {
    return runtime_table[runtime_of_file(file_name)].is_engine || libraries_is_gpu(file_name);
}

struct lookup {
    enum target_kind kind;
    struct processes before, now;
};

static enum sign find_sign(const struct lookup *lookup, const struct process_entry *process) {
    struct engine engine = {0};
    bool placed = process->stat.state != 'T' && engine_ask(&engine, process->pid, "state") &&
                  engine.is_engine;
    engine_free(&engine);
    if (placed || lookup->kind == TARGET_PLACED)
        return placed ? SIGN_PLACED : SIGN_NONE;
    if (processes_load(&lookup->before, process, LOOK_SECONDS) > 0.2)
        return SIGN_BUSY;
    return processes_maps(process->pid, is_engine_library) ? SIGN_LIBRARY : SIGN_NONE;
}

/* The one descendant that shows a stronger sign than `pid` and all others, or else `pid`. */
static pid_t find_engine(const struct lookup *lookup, pid_t pid) {
    const struct process_entry *own = processes_find(&lookup->now, pid);
    enum sign to_beat = own ? find_sign(lookup, own) : SIGN_PLACED, strongest = to_beat;
    pid_t found = pid;
    for (size_t i = 0; i < lookup->now.count && to_beat < SIGN_BUSY; i++) {
        const struct process_entry *other = &lookup->now.entries[i];
        if (!processes_descends(&lookup->now, other->pid, pid))
            continue;
        enum sign sign = find_sign(lookup, other);
        if (sign >= strongest)
            found = sign > strongest ? other->pid : pid;
        strongest = sign > strongest ? sign : strongest;
    }
    return found;
}

/* The kernel's name is cut to 15 bytes, and a script goes by its interpreter's. */
static bool has_name(const struct process_entry *process, const char *name) {
    char **words = processes_words(process->pid, "cmdline");
    if (!*words)
        return false;
    return !strcmp(process->stat.name, name) || !strcmp(text_basename(words[0]), name) ||
           (text_starts(process->stat.name, "python") && words[1] &&
            !strcmp(text_basename(words[1]), name));
}

static pid_t find_by_name(const struct lookup *lookup, const char *name) {
    char buffer[200];
    struct text all = TEXT(buffer);
    pid_t found = 0;
    bool several = false;
    for (size_t i = 0; i < lookup->now.count; i++) {
        const struct process_entry *parent =
            processes_find(&lookup->now, (pid_t)lookup->now.entries[i].stat.parent);
        /* A master stands for the workers that share its name. */
        if (!has_name(&lookup->now.entries[i], name) || (parent && has_name(parent, name)))
            continue;
        pid_t engine = find_engine(lookup, lookup->now.entries[i].pid);
        text_add(&all, " %d", lookup->now.entries[i].pid);
        several |= found && found != engine;
        found = engine;
    }
    if (!found)
        cli_fail(EXIT_USAGE, "'%s' is not a PID, and no process has that name", cli_safe(name));
    if (several)
        cli_fail(EXIT_USAGE, "several processes are named '%s'; give one of the PIDs:%s",
                 cli_safe(name), buffer);
    return found;
}

static bool has_children(const struct processes *all, pid_t pid) {
    for (size_t i = 0; i < all->count; i++)
        if (all->entries[i].stat.parent == pid)
            return true;
    return false;
}

/* 0 if the word is a name. */
static pid_t read_pid(const char *word, enum target_kind kind) {
    if (!word)
        cli_fail(EXIT_USAGE, "%s needs a PID or a process name; placectl %s lists the engines",
                 cli_command->name, kind == TARGET_ANY ? "doctor" : "status");
    const char *at = text_skip_space(word);
    int64_t number = text_take_number(&at);
    return number > 0 && number <= INT_MAX && !*text_skip_space(at) ? (pid_t)number : 0;
}

pid_t target_find(const char *word, enum target_kind kind) {
    pid_t given = read_pid(word, kind);
    struct lookup lookup = {kind, processes_list(), {0}};
    pid_t pid = given;
    if (!given || has_children(&lookup.before, given)) {
        usleep(kind == TARGET_ANY ? (useconds_t)(LOOK_SECONDS * 1e6) : 0);
        lookup.now = processes_list();
        pid = given ? find_engine(&lookup, given) : find_by_name(&lookup, word);
    }
    if (given && pid != given)
        cli_warn("process %d has started the engine %d; using that", given, pid);
    free(lookup.before.entries);
    free(lookup.now.entries);
    if (kind == TARGET_PLACED)
        client_await(pid);
    return pid;
}

static bool is_meant(const struct process_entry *process, const char *word) {
    pid_t given = read_pid(word, TARGET_PLACED);
    return given ? process->pid == given : has_name(process, word);
}

/* The process that `word` means among this one and its ancestors, the highest if several; or 0. */
static pid_t find_top(const struct processes *all, const struct process_entry *process,
                      const char *word) {
    pid_t top = 0;
    for (size_t steps = 0; process && steps < all->count; steps++) {
        top = is_meant(process, word) ? process->pid : top;
        process = processes_find(all, (pid_t)process->stat.parent);
    }
    return top;
}

pid_t *target_find_service(const char *word, bool whole) {
    read_pid(word, TARGET_PLACED);
    struct processes all = processes_list();
    pid_t *pids = cli_alloc((all.count + 2) * sizeof *pids), first_top = 0;
    size_t count = 0, engines = 0, workers = 0;
    bool is_master = true; /* one process, which is no engine, leads to them all */
    for (const struct process_entry *it = all.entries; it < all.entries + all.count; it++) {
        struct engine engine = {0};
        pid_t top = find_top(&all, it, word);
        /* One that is stopped is listed too, so that the caller reports it. */
        bool stopped = top && it->stat.state == 'T';
        if (stopped ? processes_has_libplace(it->pid)
                    : top && engine_ask(&engine, it->pid, "state")) {
            pids[count++] = it->pid;
            engines += engine.is_engine;
            workers += top != it->pid;
            first_top = first_top ? first_top : top;
            is_master &= top == first_top && !(top == it->pid && engine.is_engine);
        }
        engine_free(&engine);
    }
    free(all.entries);
    /* A worker becomes an engine only when it has had work, so idle workers count too. A lone one
     * is chosen here only if it is all that answers, since target_find leads only to engines. */
    bool is_service = is_master && (workers > 1 || (workers == count && !engines));
    if (!count || !(whole || is_service)) {
        pids[0] = target_find(word, TARGET_PLACED);
        pids[1] = 0;
    } else {
        cli_warn("this applies to %zu process%s", count, count == 1 ? "" : "es");
    }
    return pids;
}
