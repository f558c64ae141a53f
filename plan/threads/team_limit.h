/* The most threads that a team should have, going by settings and the machine. What busy
 * neighbours take is measured in crowding.h. */
#pragma once

#include "plan/cpus/plan.h"

enum team_cause {
    TEAM_UNLIMITED,
    TEAM_SETTING,
    TEAM_MASK,
    TEAM_SHARE,
    TEAM_LOWPOWER,
    TEAM_QUOTA,
    TEAM_NEIGHBOURS,
    TEAM_OTHER_CALLS,
};

struct team_limit {
    int threads;
    enum team_cause cause;
    int64_t quota; /* for TEAM_QUOTA, in thousandths of a CPU */
};

#define TEAM_NO_LIMIT ((struct team_limit){.threads = CPU_LIMIT})

/* Whether the limit was found on the machine, and is not the user's own number or no limit. */
static inline bool team_limit_is_found(struct team_limit limit) {
    return limit.cause != TEAM_UNLIMITED && limit.cause != TEAM_SETTING;
}

/* Whether the limit comes and goes with the load. */
static inline bool team_limit_is_load(struct team_limit limit) {
    return limit.cause == TEAM_NEIGHBOURS || limit.cause == TEAM_OTHER_CALLS;
}

/* The limit under PLACE_THREADS=auto. `cpus` comes in as the mask that the engine gave its team,
 * and is narrowed to the CPUs that count. */
struct team_limit team_limit_find(struct cpuset *cpus, const struct machine *machine,
                                  const struct plan *plan, const struct settings *settings);
/* Adds the cause, in words that can follow "runs 8 threads". */
void team_limit_explain(struct text *text, struct team_limit limit);
