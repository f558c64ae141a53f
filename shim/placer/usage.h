/* How the team's CPUs are used, by the team and by everything else. Sweeps add to a window, which
 * closes once it is long enough to compare with /proc/stat. */
#pragma once

#include "plan/base/procfs.h"
#include "plan/machine/machine.h"
#include "plan/threads/crowding.h"

struct usage {
    /* Under the lock. */
    struct cpuset cpus; /* the team's; empty until they are known */
    int64_t run, wait, hosts;
    int64_t start;
    struct crowding_window window; /* the last that was closed; without `threads` and `engines` */
    bool is_new;                   /* the last sweep closed it */
    bool has_idle;                 /* its `idle` and `niced` are known */

    /* Used by the sweeping thread alone. */
    char *stat_text;
    struct cpu_times times;
    int64_t times_at, quota_at;
    uint64_t times_cpus_hash;
    struct source source;
};

/* What one sweep has read without the lock. */
struct usage_reading {
    bool closes_window, has_idle;
    int64_t at;
    double idle, niced;
    int64_t quota; /* -1 if it was not read */
    struct cpuset cpus;
};

/* Adds time that a host or a worker has run and waited. */
void usage_add(struct usage *usage, bool host, int64_t run, int64_t wait);
void usage_prepare(const struct usage *usage, struct usage_reading *reading);
/* Without the lock. `wanted`: the engine is active enough to be worth the files. */
void usage_read(struct usage *usage, struct usage_reading *reading, const struct settings *settings,
                bool wanted);
void usage_take_in(struct usage *usage, const struct usage_reading *reading);
void usage_close(struct usage *usage);
