#include "plan/threads/team_facts.h"

#include <sys/param.h>

bool team_is_busy(const struct team *team) {
    return team->load >= 0.05;
}

/* Of several OpenMP runtimes, the busiest is taken. */
const struct team *team_pool_of(const struct teams *teams, enum runtime_id id) {
    const struct team *pool = NULL;
    for (enum runtime_id other = 0; runtime_table[id].on_openmp && other < RUNTIME_COUNT; other++) {
        const struct team *team = &teams->of[other];
        if (runtime_table[other].is_openmp && team->count && (!pool || team->load > pool->load))
            pool = team;
    }
    return pool ? pool : &teams->of[id];
}

/* A runtime on OpenMP is credited with its pool's load, unless we would have seen it make a call
 * and have not. */
static double load_of(const struct teams *teams, enum runtime_id id) {
    const struct team *own = &teams->of[id], *pool = team_pool_of(teams, id);
    if (own->levers.width && !own->called && own != pool)
        return 0;
    return team_is_busy(own) || team_is_busy(pool) ? MAX(own->load, pool->load) : 0;
}

int team_order_by_load(const struct teams *teams, enum runtime_id order[RUNTIME_COUNT]) {
    int count = 0;
    for (enum runtime_id id = RUNTIME_NONE + 1; id < RUNTIME_COUNT; id++) {
        if (!teams->of[id].count)
            continue;
        int at = count++;
        for (; at && load_of(teams, order[at - 1]) < load_of(teams, id); at--)
            order[at] = order[at - 1];
        order[at] = id;
    }
    return count;
}
