/* One reading of the machine, and the plan for it. Reading is slow, so it is done without the lock,
 * and only once a process needs it: one that is no engine never opens sysfs. */
#pragma once

#include "plan/cpus/plan.h"

struct machine_cache {
    pid_t process; /* 0 for the caller */
    bool has_gpus; /* they are read too */
    struct cpuset allowed;
    unsigned allowed_version;
    char fault[200];
    struct source source;
    struct plan plan;
    struct machine machine;
};

/* An empty one for these allowed CPUs, or NULL. */
struct machine_cache *machine_cache_new(const struct cpuset *allowed, unsigned allowed_version);
void machine_cache_free(struct machine_cache *cache);
/* 0, or -errno with the cause in `fault`. */
int machine_cache_fill(struct machine_cache *cache, const struct settings *settings, bool ranked);
/* Plans again if the quota has changed. */
void machine_cache_set_quota(struct machine_cache *cache, const struct settings *settings,
                             int64_t quota);
