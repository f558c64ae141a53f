#include "shim/ctl/doctor/remedy.h"

#include "shim/ctl/common/cli.h"

#include <string.h>

/* A program may be known to have a runtime that is linked into it statically. It then shows only
 * its OpenMP, whose variable that runtime overrides. */
static enum runtime_id runtime_of(const struct engine_symptoms *engine) {
    enum runtime_id known = runtime_of_program(engine->process.stat.name);
    return known && known != engine->runtime ? RUNTIME_NONE : engine->runtime;
}

/* The runtime whose threads it computes on. */
static enum runtime_id pool_of(const struct engine_symptoms *engine) {
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
        if (runtime_table[engine->runtime].on_openmp && runtime_table[id].is_openmp &&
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

/* The levers that the library holds in the process, or none if it does not answer. */
static struct levers held_levers(const struct engine_symptoms *engine) {
    const struct engine_team *team = snapshot_team(&engine->process, runtime_of(engine));
    return team ? team->levers : (struct levers){0};
}

/* A library that is there with a lever switched off holds none, so that says nothing of a restart.
 */
static bool can_narrow(const struct engine_symptoms *engine) {
    bool has_width = held_levers(engine).width || engine->process.has_width[runtime_of(engine)];
    return has_width && !has_tried(engine, "PLACE_THREADS=auto");
}

static bool can_count(const struct engine_symptoms *engine) {
    const struct runtime *row = &runtime_table[runtime_of(engine)];
    /* Where a request stays, more threads than CPUs show that there was one. */
    bool stays = engine->count_variable ||
                 (!row->fits_requests && engine->busy_threads > cpuset_count(&engine->cpus));
    return row->levers.count == LEVER_AT_START && !stays && engine->workers == 1 &&
           !has_tried(engine, "PLACE_THREADS=auto");
}

static bool can_wait(const struct engine_symptoms *engine) {
    return runtime_table[pool_of(engine)].levers.wait && !engine->wait_variable &&
           !has_tried(engine, "PLACE_WAIT=auto") && !has_tried(engine, "PLACE_WAIT=sleep");
}

static struct remedy by_library(const struct engine_symptoms *engine, enum lever lever,
                                const char *variable, const char *effect) {
    pid_t pid = engine->process.pid;
    if (lever == LEVER_LIVE && engine->workers == 1)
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
    enum runtime_id known = runtime_of_program(engine->process.stat.name);
    const struct runtime *row = &runtime_table[known ? known : engine->runtime];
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
    bool narrows = can_narrow(engine);
    if (!narrows && (!can_count(engine) || (count == 1 && engine->process.needs_worker)))
        return count_by_hand(engine, count);
    /* The threads may be those of several pools that each fit, as with a pool for each model. */
    bool also_waits = !narrows && engine->spins && can_wait(engine);
    char *effect = cli_format("give %s %d thread%s%s", row->name, count, text_plural(count),
                              also_waits ? " and cut the spinning short" : "");
    if (!narrows && !row->fits_requests)
        effect = cli_format("%s. If the program sets a count (%s), that stays and must be lowered",
                            effect, row->count_by_hand);
    return by_library(engine, held_levers(engine).width, "PLACE_THREADS", effect);
}

static struct remedy stop_spinning(const struct engine_symptoms *engine, const char *by_hand) {
    if (can_wait(engine))
        return by_library(engine, held_levers(engine).wait, "PLACE_WAIT",
                          cli_format("cut the spinning short (by hand: %s)", by_hand));
    const char *chosen = engine->wait_variable;
    bool is_variable = text_glob("[A-Z]*", by_hand);
    return (struct remedy){cli_format("Restart it so that idle workers sleep%s%s:",
                                      chosen ? ", without its " : "", chosen ? chosen : ""),
                           cli_format(is_variable ? "%s COMMAND" : "# set %s", by_hand)};
}

struct remedy remedy_for_neighbours(const struct engine_symptoms *engine, int count) {
    const struct runtime *pool = &runtime_table[pool_of(engine)];
    const struct runtime *row = &runtime_table[runtime_of(engine)];
    if (can_narrow(engine))
        return by_library(engine, held_levers(engine).width, "PLACE_THREADS",
                          cli_format("keep the count right (%d now)", count));
    if (!pool->wait_by_hand || row->spins_in_calls || !runtime_of(engine))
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
