/* What to do about a team that does not fit its CPUs. A change without a restart is offered only
 * for a lever that the library in the process says it holds, and a restart under libplace only
 * where the table of runtimes says that it would have one. Otherwise the setting to make by hand is
 * given. */
#pragma once

#include "shim/ctl/doctor/symptoms.h"

struct remedy {
    const char *advice; /* a sentence that leads to `fix` */
    const char
        *fix; /* a command, in which COMMAND stands for the engine's own; or a shell comment */
};

/* For a limit that lasts, which leaves each of the service's workers `count` threads. */
struct remedy remedy_for_limit(const struct engine_symptoms *engine, int count);
/* For others that leave it `count` CPUs for now. Empty if it does all that it can already: a team
 * whose idle workers sleep is faster than a smaller one. */
struct remedy remedy_for_neighbours(const struct engine_symptoms *engine, int count);
/* For its own pools, which spin on each other's CPUs. */
struct remedy remedy_for_pools(const struct engine_symptoms *engine);
/* For a service that has started workers by the machine's CPUs. Empty for any other. */
struct remedy remedy_for_workers(const struct engine_symptoms *engine);
/* For threads that are on the wrong ones of its CPUs. */
struct remedy remedy_for_placement(const struct engine_symptoms *engine);

/* Whether fewer threads would not help, where each of the service's workers has `count` CPUs. */
bool remedy_threads_are_right(const struct engine_symptoms *engine, int count);
/* Whether the library says that it makes the idle workers sleep. */
bool remedy_workers_sleep(const struct engine_symptoms *engine);
/* The pools that it has loaded which spin for long unless they are told not to. */
int remedy_spinning_pools(const struct engine_symptoms *engine);
/* Notes the variables of its environment that stand in the library's way. */
void remedy_read_environment(struct engine_symptoms *engine, char *const *environment);
