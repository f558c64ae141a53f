/* How the team's CPUs are used, by the team and by everything else. Sweeps add to a window, which
 * closes once it is long enough to compare with /proc/stat. */
#pragma once

#include "plan/base/procfs.h"
#include "plan/machine/machine.h"
#include "plan/threads/crowding.h"
#include "plan/threads/weight.h"

struct usage {
    /* Under the lock. */
    int64_t run, wait, hosts;
    int64_t start;
    struct crowding_window window; /* the last that was closed; without `threads` and `engines` */
    bool is_new;                   /* the last sweep closed it */
    bool throttled;                /* by the quota, lately */
    int64_t throttled_at;

    /* Used by the sweeping thread alone. */
    pid_t process; /* 0 for the caller */
    char *stat_text;
    struct cpu_times times;
    int64_t times_at, quota_at, throttlings, group_time, group_time_at;
    bool has_quota, source_is_open;
    uint64_t times_cpus_hash;
    struct source source;
};

/* What one sweep has read without the lock. */
struct usage_reading {
    bool closes_window, has_idle, throttled;
    int64_t at;
    double idle, niced, group_load;
    int64_t quota; /* -1 if it was not read */
    struct cpuset cpus;
};

/* Adds time that a host or a worker has run and waited. */
void usage_add(struct usage *usage, bool host, int64_t run, int64_t wait);
void usage_prepare(const struct usage *usage, struct usage_reading *reading,
                   const struct cpuset *cpus);
/* Without the lock. May be left out while the engine is idle. */
void usage_read(struct usage *usage, struct usage_reading *reading, const char *sysroot);
/* Before the sweep's samples are added, and after. */
void usage_take_in_load(struct usage *usage, const struct usage_reading *reading);
void usage_end_window(struct usage *usage);
/* Fills in what a thread's sample needs to know of the machine. */
void usage_describe(const struct usage *usage, struct sample *sample);
void usage_close(struct usage *usage);
