/* Whether others want the CPUs that idle workers would spin on. A worker that spins is quicker to
 * start, but only while nobody else wants its CPU. Whoever does, be it a neighbour, another pool or
 * the quota, shows in the same way: the team's threads wait in a run queue. */
#pragma once

#include "plan/threads/crowding.h"

/* Starts zeroed. */
struct contention {
    /* The results. */
    bool sleeps;
    bool cpus_are_full;    /* others take every CPU that the team leaves, in the latest window */
    int64_t siblings_left; /* another engine has been at work on these CPUs, if this is above 0 */
    bool defers;           /* if it sleeps, a worker that is woken leaves the work to its host */
    double
        rest; /* the hosts' share of time between requests; it falls at once and rises by steps */

    double contended_windows;
    int calm_tries, blind_tries; /* returns to spinning since it last held */
    int64_t calm_for;   /* of work or of free CPUs, since they were last contended or full */
    int64_t worked_for; /* since `sleeps` last changed */
};

/* With `spins_briefly`, the workers would spin for less time than a neighbour's turn on the CPU. */
void contention_observe(struct contention *contention, const struct crowding_window *window,
                        bool spins_briefly);
