#include "shim/ctl/doctor/remedy.h"

#include "shim/ctl/common/cli.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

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
    const char *count =
        engine->count_variable ? text_variable(environment, engine->count_variable) : "";
    count = text_skip_space(count);
    int64_t given = text_take_number(&count);
    engine->given_count = given > 0 && given <= CPU_LIMIT ? (int)given : 0;
    const char *shown =
        runtime_first_set((const char *[]){"PLACE_WORKER_COUNT", NULL}, environment);
    engine->sees_few_cpus = shown && !text_same(text_variable(environment, shown), "off");
    engine->wait_variable =
        runtime_first_set(runtime_table[pool_of(engine)].wait_variables, environment);
}

int remedy_spinning_pools(const struct engine_symptoms *engine) {
    int pools = 0;
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
        pools += engine->process.loaded[id] && runtime_table[id].wait_by_hand;
    return pools;
}

/* Whether the library already runs with this setting, so that advising it would change nothing. */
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

/* The library reports no lever whose setting is off. So a missing lever does not show that a
 * restart with that setting would be useless. */
static bool can_narrow(const struct engine_symptoms *engine) {
    bool has_width = held_levers(engine).width || engine->process.has_width[runtime_of(engine)];
    return has_width && !has_tried(engine, "PLACE_THREADS=auto");
}

bool remedy_workers_sleep(const struct engine_symptoms *engine) {
    const struct engine_team *team = snapshot_team(&engine->process, runtime_of(engine));
    return team && team->wait && !strcmp(team->wait, "sleep");
}

/* Each request in flight has a busy thread of its own, so from outside a team that has been cut to
 * one thread can look large. The library knows better. It gives each worker the count of the whole
 * limit, and workers that are busy together share the CPUs by their width or by sleeping. */
bool remedy_threads_are_right(const struct engine_symptoms *engine, int count) {
    const struct engine *library = &engine->process.library;
    const struct engine_team *team = snapshot_team(&engine->process, runtime_of(engine));
    if (library->pool.threads)
        return false;
    if (engine->busy_threads <= count)
        return true;
    if (!team || !team->width || !library->enabled || has_tried(engine, "PLACE_THREADS=off"))
        return false;
    return team->width <= count ||
           (team->levers.width && has_tried(engine, "PLACE_THREADS=auto")) ||
           (team->width <= count * engine->workers && remedy_workers_sleep(engine));
}

static bool can_count(const struct engine_symptoms *engine) {
    const struct runtime *row = &runtime_table[runtime_of(engine)];
    /* Some runtimes keep a count that the program has set. If such a runtime has more threads than
     * CPUs, the program must have set one. */
    bool stays = engine->count_variable ||
                 (!row->fits_requests && engine->busy_threads > cpuset_count(&engine->cpus));
    return row->levers.count == LEVER_AT_START && !stays &&
           !has_tried(engine, "PLACE_THREADS=auto");
}

static bool can_wait(const struct engine_symptoms *engine) {
    return runtime_table[pool_of(engine)].levers.wait && !engine->wait_variable &&
           !has_tried(engine, "PLACE_WAIT=auto") && !has_tried(engine, "PLACE_WAIT=sleep");
}

static const char *restart_with(const char *variable) {
    return cli_format("%s=auto placectl run -- COMMAND", variable);
}

static struct remedy by_library(const struct engine_symptoms *engine, enum lever lever,
                                const char *variable, const char *effect) {
    pid_t pid = engine->process.pid;
    if (lever == LEVER_LIVE && engine->workers == 1)
        return (struct remedy){
            cli_format("Let libplace %s:", effect),
            cli_format("placectl set %d %s=auto && placectl on %d", pid, variable, pid)};
    return (struct remedy){cli_format("Restart it%s with placectl run in front, to %s:",
                                      *engine->process.container ? ", inside its container," : "",
                                      effect),
                           engine->process.has_library ? restart_with(variable)
                                                       : cli_format("placectl run -- COMMAND")};
}

/* Whether the number is what a program would work out from the machine's CPUs: about as many, or
 * gunicorn's twice as many and one. On a small machine that could be chance. */
static bool follows_from_node(const struct engine_symptoms *engine, int number) {
    int cpus = engine->node_cpus;
    return !engine->sees_few_cpus && cpus >= 8 && cpus >= 2 * symptoms_cpus_allowed(engine) &&
           (abs(number - cpus) <= 1 || abs(number - 2 * cpus) <= 1);
}

struct remedy remedy_for_workers(const struct engine_symptoms *engine) {
    if (!follows_from_node(engine, engine->processes))
        return (struct remedy){0};
    return (struct remedy){
        "Set the number of workers yourself, or let libplace show the program only "
        "the CPUs that it can use:",
        restart_with("PLACE_WORKER_COUNT")};
}

/* The count that the runtime's variable gives now, or that it would stand in for. */
static int present_count(const struct engine_symptoms *engine) {
    bool counts_machine = runtime_table[runtime_of(engine)].default_size == SIZE_BY_MACHINE_CORES;
    return engine->given_count ? engine->given_count
           : counts_machine    ? MAX(engine->node_cpus, cpuset_count(&engine->cpus))
                               : cpuset_count(&engine->cpus);
}

static const char *find_variable(const struct engine_symptoms *engine, const struct runtime *row) {
    const char *variable = engine->count_variable;
    for (const char *const *name = row->variables; *name && !variable; name++)
        variable = text_starts(row->count_by_hand, *name) ? *name : NULL;
    return variable;
}

/* If the count is that low already, then either several requests have a team each, or the program
 * has set a count of its own. A still lower one helps in the first case, and the advice names the
 * second.
 */
static struct remedy count_by_hand(const struct engine_symptoms *engine, int count) {
    enum runtime_id known = runtime_of_program(engine->process.stat.name);
    const struct runtime *row = &runtime_table[known ? known : engine->runtime];
    const struct engine *library = &engine->process.library;
    const char *variable = find_variable(engine, row);
    int present = present_count(engine);
    bool is_low = variable && present <= count;
    count = is_low ? MAX(1, present * count / engine->busy_threads) : count;
    bool is_unknown = row == &runtime_table[RUNTIME_NONE];
    const char *advice = cli_format(
        "Restart it with %d thread%s%s for %s (%s)%s%s", count, text_plural(count),
        engine->workers > 1 ? " a worker" : "",
        is_unknown && library->pool.threads ? cli_safe(library->pool.library) : row->name,
        row->count_by_hand,
        is_low ? ". A count that the program sets itself wins, and has to be lowered there" : "",
        engine->process.is_hidden ? "; as root, doctor can tell more" : "");
    if (variable && count < present)
        return (struct remedy){cli_format("%s:", advice),
                               cli_format("%s=%d COMMAND", variable, count)};
    if (follows_from_node(engine,
                          library->pool.threads ? library->pool.threads : engine->busy_threads))
        return (struct remedy){
            cli_format("%s. It seems to count the machine's CPUs, so libplace can "
                       "also show it only those that it can use:",
                       advice),
            restart_with("PLACE_WORKER_COUNT")};
    return (struct remedy){cli_format("%s:", advice), cli_format("# set it to %d", count)};
}

/* `placectl run` is the first fix, unless a variable can do what the library cannot. */
struct remedy remedy_for_limit(const struct engine_symptoms *engine, int count) {
    const struct runtime *row = &runtime_table[runtime_of(engine)];
    bool narrows = can_narrow(engine), waits = engine->spins && can_wait(engine);
    int whole = narrows ? count : count * engine->workers;
    bool counts = can_count(engine) && (row->fits_requests || present_count(engine) > whole) &&
                  !(whole == 1 && engine->process.needs_worker);
    bool has_variable = find_variable(engine, row) && present_count(engine) > count;
    if (!narrows && (has_variable ? !counts || engine->workers > 1 : !counts && !waits))
        return count_by_hand(engine, count);
    if (!narrows && !counts)
        return by_library(engine, held_levers(engine).wait, "PLACE_WAIT", "cut the spinning short");
    /* The threads may be those of several pools that each fit, as with a pool for each model. */
    char *effect = narrows
                       ? cli_format("give each call of %s only the CPUs that are free", row->name)
                       : cli_format("give %s %d thread%s%s", row->name, whole, text_plural(whole),
                                    waits ? " and cut the spinning short" : "");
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
        return by_library(
            engine, held_levers(engine).width, "PLACE_THREADS",
            cli_format("give each call of %s only the CPUs that are free", row->name));
    bool is_low = engine->given_count && engine->given_count <= count;
    if (!pool->wait_by_hand || row->spins_in_calls || !runtime_of(engine))
        return is_low ? (struct remedy){0} : count_by_hand(engine, count);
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
