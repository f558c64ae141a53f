#include "shim/ctl/process/processes.h"

#include "plan/base/files.h"
#include "shim/ctl/common/cli.h"
#include "shim/ctl/process/tasks.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

FILE *processes_open(pid_t pid, const char *name) {
    char *path = cli_format("/proc/%d/%s", pid, name);
    FILE *file = fopen(path, "re");
    free(path);
    return file;
}

static bool read_stat(pid_t pid, struct task_stat *stat) {
    char buffer[1200], *path = cli_format("/proc/%d/stat", pid);
    bool found = files_read(AT_FDCWD, path, buffer, sizeof buffer) > 0 && procfs_stat(buffer, stat);
    free(path);
    return found;
}

static int by_pid(const void *a, const void *b) {
    return ((const struct process_entry *)a)->pid - ((const struct process_entry *)b)->pid;
}

static struct processes list(bool with_zombies) {
    size_t count;
    pid_t *pids = tasks_list("/proc", &count);
    struct processes all = {cli_alloc(count * sizeof *all.entries), 0};
    for (size_t i = 0; i < count; i++) {
        struct process_entry *entry = &all.entries[all.count];
        entry->pid = pids[i];
        all.count += pids[i] != getpid() && read_stat(pids[i], &entry->stat) &&
                     (with_zombies || entry->stat.state != 'Z');
    }
    free(pids);
    qsort(all.entries, all.count, sizeof *all.entries, by_pid);
    return all;
}

struct processes processes_list(void) {
    return list(false);
}

struct processes processes_list_with_zombies(void) {
    return list(true);
}

const struct process_entry *processes_find(const struct processes *all, pid_t pid) {
    return bsearch(&(struct process_entry){.pid = pid}, all->entries, all->count,
                   sizeof *all->entries, by_pid);
}

/* The listing is no snapshot, so a reused PID could make a circle. */
bool processes_descends(const struct processes *all, pid_t pid, pid_t ancestor) {
    const struct process_entry *entry = processes_find(all, pid);
    for (size_t steps = 0; entry && entry->stat.parent != ancestor && steps < all->count; steps++)
        entry = processes_find(all, (pid_t)entry->stat.parent);
    return entry && entry->stat.parent == ancestor;
}

static struct task_stat find_earlier(const struct processes *before,
                                     const struct process_entry *now) {
    const struct process_entry *old = processes_find(before, now->pid);
    return old && old->stat.started == now->stat.started ? old->stat : (struct task_stat){0};
}

static double to_load(int64_t ticks, double seconds) {
    return (double)ticks / (double)sysconf(_SC_CLK_TCK) / seconds;
}

double processes_load(const struct processes *before, const struct process_entry *now,
                      double seconds) {
    return to_load(now->stat.ticks - find_earlier(before, now).ticks, seconds);
}

/* The kernel adds a child's whole time at its end, also what it had used before. */
double processes_children_load(const struct processes *before, const struct processes *after,
                               const struct process_entry *now, double seconds) {
    int64_t ticks = now->stat.children_ticks - find_earlier(before, now).children_ticks;
    for (size_t i = 0; i < before->count && ticks > 0; i++) {
        const struct process_entry *child = &before->entries[i];
        if (!processes_find(after, child->pid) && processes_descends(before, child->pid, now->pid))
            ticks -= child->stat.ticks + child->stat.children_ticks;
    }
    return to_load(ticks > 0 ? ticks : 0, seconds);
}

char **processes_words(pid_t pid, const char *file) {
    static char **words;
    for (char **word = words; word && *word; word++)
        free(*word);
    FILE *in = processes_open(pid, file);
    char *word = NULL;
    size_t count = 0, size = 0;
    while (in && getdelim(&word, &size, '\0', in) > 0) {
        words = cli_grow(words, count, sizeof *words);
        words[count++] = cli_format("%s", word);
    }
    words = cli_grow(words, count, sizeof *words);
    words[count] = NULL;
    free(word);
    if (in)
        fclose(in);
    return words;
}

bool processes_find_mapping(pid_t pid, bool (*test)(const struct mapping *, void *context),
                            void *context) {
    FILE *maps = processes_open(pid, "maps");
    char *line = NULL;
    size_t size = 0;
    bool found = false;
    while (maps && !found && getline(&line, &size, maps) > 0) {
        char *rest = line;
        for (int field = 0; field < 4; field++) /* addresses, access, offset and device */
            text_split(&rest, ' ');
        uint64_t inode = rest ? strtoull(rest, &rest, 10) : 0;
        found = rest && test(&(struct mapping){inode, text_trim(rest)}, context);
    }
    if (maps)
        fclose(maps);
    free(line);
    return found;
}

static bool test_base_name(const struct mapping *mapping, void *test) {
    return (*(bool (**)(const char *))test)(text_basename(mapping->path));
}

bool processes_maps(pid_t pid, bool (*test)(const char *file_name)) {
    return processes_find_mapping(pid, test_base_name, (void *)&test);
}

static bool is_libplace(const char *file_name) {
    return text_starts(file_name, "libplace.so");
}

bool processes_has_libplace(pid_t pid) {
    return processes_maps(pid, is_libplace);
}
