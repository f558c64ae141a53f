#include "shim/ctl/process/engine.h"

#include "shim/base/protocol.h"
#include "shim/ctl/common/cli.h"
#include "shim/ctl/process/client.h"

#include <stdlib.h>
#include <string.h>

static const char *take_text(char **line) {
    char *field = text_split(line, '\t');
    if (field)
        text_unescape(field);
    return field ? field : "";
}

static int64_t take_number(char **line) {
    return text_number(take_text(line));
}

static void take_place(struct engine_place *place, char **line) {
    place->path = take_text(line);
    place->offset = (uint64_t)take_number(line);
}

static enum lever take_lever(char **line) {
    const char *name = take_text(line);
    enum lever lever = LEVER_LIVE;
    while (lever && strcmp(runtime_lever_name(lever), name) != 0)
        lever--;
    return lever;
}

static void parse_team(struct engine_team *team, char *line) {
    team->runtime = take_text(&line);
    team->asked = (int)take_number(&line);
    team->now = (int)take_number(&line);
    team->why = take_text(&line);
    team->wait = take_text(&line);
    team->width = (int)take_number(&line);
    team->unfitted = (int)take_number(&line);
    team->levers.count = take_lever(&line);
    team->levers.wait = take_lever(&line);
    team->levers.width = take_lever(&line);
    team->is_busy = take_number(&line) > 0;
}

static void parse_thread(struct engine_thread *thread, char *line) {
    thread->role = take_text(&line);
    thread->heavy = take_number(&line) > 0;
    thread->load = (double)take_number(&line) / 1000;
    thread->wait = (double)take_number(&line) / 1000;
    thread->site = take_text(&line);
    thread->why = take_text(&line);
    take_place(&thread->code, &line);
    take_place(&thread->creator, &line);
    thread->moved = take_number(&line) > 0;
}

static int by_inner_tid(const void *a, const void *b) {
    return ((const struct task *)a)->inner_tid - ((const struct task *)b)->inner_tid;
}

static struct task *read_tasks(pid_t pid, size_t *count) {
    struct task *tasks = tasks_read_all(pid, count);
    qsort(tasks, *count, sizeof *tasks, by_inner_tid);
    return tasks;
}

/* A thread that has ended since the library spoke is left out. Nor can it claim more threads than
 * it has. */
static void add_thread(struct engine *engine, char *line, const struct task *tasks, size_t count) {
    struct task key = {.inner_tid = (pid_t)take_number(&line)};
    const struct task *task = bsearch(&key, tasks, count, sizeof *tasks, by_inner_tid);
    if (!task || engine->count == count)
        return;
    engine->threads = cli_grow(engine->threads, engine->count, sizeof *engine->threads);
    engine->threads[engine->count].task = *task;
    parse_thread(&engine->threads[engine->count++], line);
}

bool engine_ask(struct engine *engine, pid_t pid, const char *request) {
    *engine = (struct engine){.pid = pid, .answer = client_ask(pid, request)};
    struct task *tasks = NULL;
    size_t count = 0, settings = 0;
    for (char *rest = engine->answer, *line; (line = text_split(&rest, '\n'));) {
        const char *kind = take_text(&line);
        if (!strcmp(kind, "state")) {
            engine->enabled = take_number(&line) > 0;
            engine->is_engine = take_number(&line) > 0;
            engine->changes = take_number(&line);
        } else if (!strcmp(kind, "setting") && settings + 1 < COUNT_OF(engine->settings)) {
            engine->settings[settings++] = take_text(&line);
        } else if (!strcmp(kind, "team") && engine->team_count < COUNT_OF(engine->teams)) {
            parse_team(&engine->teams[engine->team_count++], line);
        } else if (!strcmp(kind, "pool")) {
            engine->pool.runtime = take_text(&line);
            engine->pool.library = take_text(&line);
            engine->pool.threads = (int)take_number(&line);
        } else if (!strcmp(kind, "thread")) {
            tasks = tasks ? tasks : read_tasks(pid, &count);
            add_thread(engine, line, tasks, count);
        }
    }
    free(tasks);
    return engine->answer;
}

void engine_demand(struct engine *engine, pid_t pid, const char *request) {
    if (!engine_ask(engine, pid, request))
        cli_fail(EXIT_FAILURE, "%s", client_fault());
}

void engine_tell(pid_t pid, const char *request) {
    struct engine engine;
    engine_demand(&engine, pid, request);
    engine_free(&engine);
}

bool engine_switch(pid_t pid, bool on) {
    struct engine engine;
    bool answered = engine_ask(&engine, pid, on ? "on" : "off");
    if (!answered)
        cli_warn("%s", client_fault());
    else if (on && !engine.enabled)
        cli_warn("libplace has given up in process %d; its log says why", pid);
    engine_free(&engine);
    return answered && engine.enabled == on;
}

bool engine_set(struct engine *engine, pid_t pid, const char *const *assignments) {
    static char buffer[PROTOCOL_REQUEST_LIMIT - 66]; /* less a key and a line break */
    struct text request = TEXT(buffer);
    text_add(&request, "set");
    for (; *assignments; assignments++) {
        text_add(&request, "\t");
        for (const char *at = *assignments; *at; at++)
            text_add(&request, "%c", text_is_space(*at) ? ' ' : *at);
    }
    if (request.cut)
        cli_fail(EXIT_USAGE, "the settings are longer than 16 KiB together");
    return engine_ask(engine, pid, buffer);
}

const struct engine_team *engine_live_team(const struct engine *engine) {
    return engine->teams->levers.width == LEVER_LIVE ? engine->teams : NULL;
}

bool engine_waits_live(const struct engine *engine) {
    return engine->teams->levers.wait == LEVER_LIVE;
}

void engine_free(struct engine *engine) {
    free(engine->threads);
    free(engine->answer);
}
