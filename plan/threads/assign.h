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
    enum auto_pins { PIN_NONE, PIN_BUSY, PIN_ALL } auto_pins; /* a LIST always pins */

    /* Found. */
    struct cpuset hosts, workers, spare;
    struct cpuset used_cores; /* every CPU of the cores of hosts and workers */
    bool has_busy_pin;        /* anyone has pinned a busy thread */
    int host_count, worker_count;
    bool bound_to_nodes; /* the engine has bound a host or worker to NUMA nodes */
    struct cpuset scratch;
};

/* Whether the thread should have a core to itself. A worker that the engine pinned or a rule names
 * always should; any other only if it has worked lately. */
bool assign_needs_core(const struct thread *thread);
/* Whether the thread has something to lose by sharing its CPU: it is at full load, or a rule says
 * that it is a host or worker. */
bool assign_is_busy(const struct thread *thread);
/* Whether the result will depend on how the cores rank, which is slow to read. */
bool assign_needs_ranks(struct thread *threads, const struct settings *settings);
void assign_cpus(struct layout *layout, struct thread *threads);
