/* How many threads a team can run beside its neighbours: the other threads and programs that use
 * its CPUs. docs/runtimes.md gives the rules and the reasons for them. */
#pragma once

#include "plan/base/clock.h"

#include <stdbool.h>

/* /proc/stat counts in ticks of 10 ms, so a shorter window is mostly rounding. */
#define CROWDING_SHORTEST_WINDOW (45 * NS_PER_MS)

/* What happened on the team's CPUs between two readings. Loads are in CPUs: 1 is a whole one. */
struct crowding_window {
    int64_t span;
    int cpus;
    int threads;      /* that all calls used together, at the end of the window */
    double run, wait; /* the load of hosts and workers: on a CPU, and in a run queue */
    double hosts;     /* the hosts' part of both; about 2 if two teams computed at once */
    bool has_idle;    /* the next two are known */
    double idle;
    double niced; /* the load of programs with a lower priority than ours */
    double
        group_load; /* of the cgroup whose quota limits the team; 0 if unknown or there is none */
    bool in_call;   /* some call was in flight at the end of the window */
    bool throttled; /* a quota has been enforced lately */
    int engines;    /* under libplace and computing on the same CPUs, this one included */
    int rank;       /* of this one among them, from 0 */
};

/* Starts zeroed, but for a seed that differs between processes. */
struct crowding {
    int budget; /* the result: the most threads for all calls together; 0 for no limit */
    uint64_t seed;

    int crowded_windows;
    int cuts;              /* since the team last had room */
    int neighbour_threads; /* the neighbours' runnable threads at the last cut */
    bool just_cut;         /* the last cut lowered the budget, so the next may come soon */

    int64_t room_for, delay;
    int64_t trial_left; /* crowding within this time undoes the last growth */
    int budget_before_trial, failed_trials;
};

/* Under a quota that is less than the CPUs, the neighbours that matter are those in the same
 * cgroup, such as sibling workers in a pod. They use up the quota while most CPUs stand idle. So
 * the window is rewritten to be of a machine with only the `threads` CPUs that the quota is worth.
 * It returns whether that was done. */
bool crowding_narrow_to_quota(struct crowding_window *window, int threads);
void crowding_observe(struct crowding *crowding, const struct crowding_window *window);
/* Whether a decision is near, so that the next window should be a short one. */
bool crowding_is_urgent(const struct crowding *crowding);

/* Whether workers computed beside the host. */
bool crowding_is_parallel(const struct crowding_window *window);
/* Whether others took every CPU that the team left, and about a whole one at least. */
bool crowding_is_full(const struct crowding_window *window);
/* Whether others left a CPU for each thread of the team. */
bool crowding_has_room(const struct crowding_window *window);
/* Whether the team waited for CPUs because there were too few. */
bool crowding_is_crowded(const struct crowding_window *window);
/* The count that a crowded team is cut to first. */
int crowding_first_cut(const struct crowding_window *window);
