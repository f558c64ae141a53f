/* The second step of decide(): a CPU for each host and worker, and which CPUs that leaves spare. */
#pragma once

#include "plan/cpus/plan.h"
#include "plan/threads/thread.h"

/* The plan, applied to the threads that there are. */
struct layout {
    /* Given. */
    const struct machine *machine;
    const struct plan *plan;
    const struct settings *settings;
    bool auto_pins; /* whether `auto` may pin; a LIST always does */

    /* Found. */
    struct cpuset hosts, workers, spare;
    struct cpuset used_cores; /* every CPU of the cores of hosts and workers */
    int host_count, worker_count;
};

/* Whether the thread should have a core to itself. A worker that the engine pinned or a rule names
 * always should; any other only if it has worked lately. */
bool assign_needs_core(const struct thread *thread);
/* Whether the result will depend on how the cores rank, which is slow to read. */
bool assign_needs_ranks(struct thread *threads, const struct settings *settings);
void assign_cpus(struct layout *layout, struct thread *threads);
