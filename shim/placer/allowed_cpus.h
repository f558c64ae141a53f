/* The CPUs that the process may use, as taskset, cpusets and hotplug change them from outside.
 *
 * A changed mask alone does not say which of these it was. The kernel clips any mask to the cpuset
 * and the online CPUs, so our own thread, called the probe here, finds out by setting its mask and
 * reading it back. Without that thread, every change is treated as taskset. */
#pragma once

#include "shim/placer/affinity.h"

struct allowed_cpus {
    struct cpuset cpus;
    unsigned version; /* goes up whenever a plan for `cpus` has to be made again */

    struct cpuset limit; /* the first mask, or taskset's; `cpus` is what the kernel leaves of it */
    struct cpuset before;
    bool must_check, probed, has_shrunk;
    int sweeps_to_settle;
    pid_t probe; /* its tid, or 0 */
    struct cpuset probe_wanted, probe_mask, scratch;
};

/* For a zeroed struct. */
void allowed_init(struct allowed_cpus *allowed, const struct cpuset *cpus);
void allowed_invalidate_plan(struct allowed_cpus *allowed);
/* Our thread in the process has started, or, with 0, has ended. */
void allowed_set_probe(struct allowed_cpus *allowed, pid_t tid);
/* Keeps that thread on `cpus`. */
void allowed_place_probe(struct allowed_cpus *allowed, const struct cpuset *cpus);

/* The thread has another mask than we applied, and no hook saw it set. */
void allowed_note_change(struct allowed_cpus *allowed, struct affinities *all, struct table *table,
                         struct record *record);
/* Looks for such changes among the threads that ran, or among all if `thorough`. Call it on the
 * thread that sweeps. */
void allowed_check(struct allowed_cpus *allowed, struct affinities *all, struct table *table,
                   bool thorough);
