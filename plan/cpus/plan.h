/* The plan: where the host, the workers and the helpers would go on a machine. A pure function of
 * the machine and the settings, in which a _CPUS variable that is off counts as auto. */
#pragma once

#include "plan/machine/machine.h"

enum { PLAN_WARNING_LIMIT = 6 };

/* Why a core has no worker. */
enum unused_reason {
    UNUSED_UNLISTED,
    UNUSED_PACKAGE,
    UNUSED_NODE,
    UNUSED_HALF,
    UNUSED_LOWPOWER,
    UNUSED_INTERRUPTS,
    UNUSED_LAST,
    UNUSED_QUOTA,
    UNUSED_COUNT,
};

struct plan {
    struct replica replica; /* count 0 if the machine is not divided */
    const struct gpu *gpu;
    struct cpuset usable; /* the allowed CPUs, or the replica's share of them */
    struct cpuset host_set, worker_set, spare;
    struct cpuset interrupt_cores;
    /* On a machine with several GPUs, each may have a process of its own. These are the cores from
     * which this one takes its host, and those on which the others would have theirs. */
    struct cpuset gpu_share, rival_hosts;
    int advised_workers;     /* whatever PLACE_WORKER_COUNT and a LIST say */
    bool leaves_socket_idle; /* which PLACE_NODES=all would use */
    bool nodes_ignored;      /* PLACE_NODES names no node with a usable CPU */
    int warning_count;
    const char *warnings[PLAN_WARNING_LIMIT];
    struct cpulist hosts, workers;
    struct cpulist cores; /* a CPU of each usable core, in the order in which to fill them */
    struct cpuset taken;  /* scratch */
    unsigned char unused_reason[CPU_LIMIT]; /* by core */
};

/* The warning that PLACE_REPLICA cannot be followed, for callers that treat it as an error. */
#define PLAN_TOO_MANY_REPLICAS "PLACE_REPLICA: more replicas than cores"
#define PLAN_NO_SUCH_NODE "PLACE_NODES names no NUMA node that has an allowed CPU"

/* The fastest thread count under a replica's part of a quota, which is in thousandths of a CPU. */
int plan_quota_threads(int64_t quota, struct replica replica);

void plan_make(struct plan *plan, const struct machine *machine, const struct settings *settings);
/* The reason for what the plan does with an allowed CPU. */
void plan_explain(struct text *why, const struct plan *plan, const struct machine *machine,
                  const struct settings *settings, int cpu);
