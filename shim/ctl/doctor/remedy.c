#include "shim/ctl/doctor/remedy.h"

#include "plan/threads/libraries.h"
#include "shim/ctl/common/cli.h"

#include <string.h>

/* A ggml that is linked statically shows only its OpenMP, whose variable it overrides. */
static enum runtime_id runtime_of(const struct engine_symptoms *engine) {
    enum runtime_id id = engine->runtime;
    bool is_ggml = libraries_is_engine_name(engine->process.stat.name);
    return is_ggml && id != RUNTIME_GGML ? RUNTIME_NONE : id;
}

/* The runtime whose threads it computes on. */
static enum runtime_id pool_of(const struct engine_symptoms *engine) {
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
        if (runtime_table[engine->runtime].on_openmp && runtime_is_openmp(id) &&
            engine->process.loaded[id])
            return id;
    return engine->runtime;
}

void remedy_read_environment(struct engine_symptoms *engine, char *const *environment) {
    engine->count_variable =
        runtime_first_set(runtime_table[runtime_of(engine)].variables, environment);
    engine->wait_variable =
        runtime_first_set(runtime_table[pool_of(engine)].wait_variables, environment);
}

int remedy_spinning_pools(const struct engine_symptoms *engine) {
    int pools = 0;
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
        pools += engine->process.loaded[id] && runtime_table[id].wait_by_hand;
    return pools;
}

/* Whether the library has been at this already. Then it has nothing more to offer. */
static bool has_tried(const struct engine_symptoms *engine, const char *automatic) {
    const struct engine *library = &engine->process.library;
    for (const char *const *setting = library->settings; library->enabled && *setting; setting++)
        if (!strcmp(*setting, automatic))
            return true;
    return false;
}

static bool can_count(const struct engine_symptoms *engine) {
    enum runtime_id id = runtime_of(engine);
    const struct runtime *row = &runtime_table[id];
    if (has_tried(engine, "PLACE_THREADS=auto"))
        return false;
    if (row->count == LEVER_LIVE)
        return engine->process.library.answer ? snapshot_team(&engine->process, id) != NULL
                                              : engine->process.is_no_fork;
    /* Where a request stays, more threads than CPUs show that there was one. */
    bool stays = engine->count_variable ||
                 (!row->fits_requests && engine->busy_threads > cpuset_count(&engine->cpus));
    return row->count == LEVER_AT_START && !stays && engine->workers == 1;
}

static bool can_wait(const struct engine_symptoms *engine) {
    return runtime_table[pool_of(engine)].wait && !engine->wait_variable &&
           !has_tried(engine, "PLACE_WAIT=auto") && !has_tried(engine, "PLACE_WAIT=sleep");
}

static struct remedy by_library(const struct engine_symptoms *engine, enum lever lever,
                                const char *variable, const char *effect) {
    pid_t pid = engine->process.pid;
    if (engine->process.library.answer && lever == LEVER_LIVE && engine->workers == 1)
        return (struct remedy){
            cli_format("Let libplace %s:", effect),
            cli_format("placectl set %d %s=auto && placectl on %d", pid, variable, pid)};
    return (struct remedy){
        cli_format("Restart it%s with placectl run in front, to %s:",
                   *engine->process.container ? ", inside its container," : "", effect),
        engine->process.has_library ? cli_format("%s=auto placectl run -- COMMAND", variable)
                                    : cli_format("placectl run -- COMMAND")};
}

static struct remedy count_by_hand(const struct engine_symptoms *engine, int count) {
    const struct runtime *row = &runtime_table[runtime_of(engine)];
    char *advice = cli_format("Restart it with %d thread%s%s (%s)%s:", count, text_plural(count),
                              engine->workers > 1 ? " a worker" : "", row->count_by_hand,
                              engine->process.is_hidden ? "; as root, doctor can tell more" : "");
    const char *variable = engine->count_variable;
    for (const char *const *name = row->variables; *name && !variable; name++)
        variable = text_starts(row->count_by_hand, *name) ? *name : NULL;
    return (struct remedy){advice, variable ? cli_format("%s=%d COMMAND", variable, count)
                                            : cli_format("# set it to %d", count)};
}

struct remedy remedy_for_limit(const struct engine_symptoms *engine, int count) {
    const struct runtime *row = &runtime_table[runtime_of(engine)];
    if (!can_count(engine) || (count == 1 && engine->process.needs_worker))
        return count_by_hand(engine, count);
    /* The threads may be those of several pools that each fit, as with ONNX Runtime's sessions. */
    bool also_waits = row->count == LEVER_AT_START && engine->spins && can_wait(engine);
    char *effect = cli_format("give %s %d thread%s%s", row->name, count, text_plural(count),
                              also_waits ? " and cut the spinning short" : "");
    if (!row->fits_requests)
        effect = cli_format("%s. If the program sets a count (%s), that stays and must be lowered",
                            effect, row->count_by_hand);
    return by_library(engine, row->count, "PLACE_THREADS", effect);
}

static struct remedy stop_spinning(const struct engine_symptoms *engine, const char *by_hand) {
    const struct runtime *pool = &runtime_table[pool_of(engine)];
    if (can_wait(engine))
        return by_library(engine, pool->wait, "PLACE_WAIT",
                          cli_format("cut the spinning short (by hand: %s)", by_hand));
    const char *chosen = engine->wait_variable;
    bool is_variable = text_glob("[A-Z]*", by_hand);
    return (struct remedy){cli_format("Restart it so that idle workers sleep%s%s:",
                                      chosen ? ", without its " : "", chosen ? chosen : ""),
                           cli_format(is_variable ? "%s COMMAND" : "# set %s", by_hand)};
}

struct remedy remedy_for_neighbours(const struct engine_symptoms *engine, int count) {
    const struct runtime *pool = &runtime_table[pool_of(engine)];
    if (runtime_table[runtime_of(engine)].count == LEVER_LIVE && can_count(engine))
        return by_library(engine, LEVER_LIVE, "PLACE_THREADS",
                          cli_format("keep the count right (%d now)", count));
    /* ggml spins inside each graph, however its OpenMP waits. */
    if (!pool->wait_by_hand || pool->spins_in_calls || runtime_of(engine) <= RUNTIME_GGML)
        return count_by_hand(engine, count);
    return engine->spins ? stop_spinning(engine, pool->wait_by_hand) : (struct remedy){0};
}

struct remedy remedy_for_pools(const struct engine_symptoms *engine) {
    char buffer[200];
    struct text settings = TEXT(buffer);
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++) {
        const char *setting = runtime_table[id].wait_by_hand;
        if (engine->process.loaded[id] && setting && !strstr(buffer, setting))
            text_add(&settings, "%s%s",
                     !settings.length              ? ""
                     : text_glob("[A-Z]*", buffer) ? " "
                                                   : ", ",
                     setting);
    }
    return stop_spinning(engine, buffer);
}

struct remedy remedy_for_placement(const struct engine_symptoms *engine) {
    pid_t pid = engine->process.pid;
    return (struct remedy){
        "Let libplace place its threads; that needs no restart:",
        engine->process.library.answer
            ? cli_format("placectl set %d PLACE_AUX_CPUS=auto PLACE_HOST_CPUS=auto "
                         "PLACE_WORKER_CPUS=auto && placectl on %d",
                         pid, pid)
            : cli_format("placectl attach %d", pid)};
}
