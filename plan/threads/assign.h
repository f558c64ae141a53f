/* The plan applied to live threads: a seat for each host and worker, and what is spare
 * around them. */
#pragma once

#include "plan/cpus/plan.h"
#include "plan/threads/history.h"

struct layout {
    const struct machine *machine;
    const struct plan *plan;
    const struct settings *settings;
    bool crowded; /* auto pins and narrows nothing, since the team lacks CPUs or does not run */
    struct cpuset hosts, workers, spare;
    struct cpuset cores; /* every CPU of the cores of hosts and workers */
    int host_count, worker_count, heavy_count;
    bool contended; /* a host's pin starved, so another program is busy where the plan looks */
};

/* Whether the thread holds a core. A worker that the engine pinned or the user named always does;
 * any other only if it has worked lately. */
bool seats_wanted(const struct facts *thread);
/* Whether the seats will depend on the plan's ranking of the cores. */
bool seats_need_ranks(struct facts *threads, const struct settings *settings);
/* Sets each thread's seat, and the layout's results. */
void seats_assign(struct layout *layout, struct facts *threads);
