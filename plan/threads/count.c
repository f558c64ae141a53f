#include "plan/threads/count.h"

#include <sys/param.h>

bool count_is_avoided(struct avoided_counts avoided, int count) {
    return count && (count == avoided.first || count == avoided.second);
}

/* We know nothing of the CPUs beyond those that the process started with, so a thread that has
 * widened its mask past them has no limit. */
struct team_limit count_find_limit(const struct situation *situation, struct cpuset *cpus) {
    const struct settings *settings = situation->settings;
    enum mode mode = situation->enabled ? settings->threads_mode : MODE_OFF;
    if (mode == MODE_GIVEN)
        return (struct team_limit){settings->threads, TEAM_SETTING, 0};
    if (mode == MODE_OFF || !situation->machine || !cpuset_within(cpus, situation->allowed))
        return TEAM_NO_LIMIT;
    return team_limit_find(cpus, situation->machine, situation->plan, settings);
}

int count_default(const struct situation *situation, enum runtime_id id,
                  const struct cpuset *cpus) {
    const struct machine *machine = situation->machine;
    enum default_size size = runtime_table[id].default_size;
    if (size == SIZE_BY_CPUS || !machine)
        return cpuset_count(cpus);
    struct cpuset cores;
    machine_cores_of(machine, size == SIZE_BY_CORES ? cpus : &machine->online, &cores);
    return cpuset_count(&cores);
}

struct fitted_count count_fit(const struct situation *situation,
                              const struct team_decision *decision, int unfitted,
                              struct avoided_counts avoided, struct cpuset *cpus) {
    struct team_limit limit = count_find_limit(situation, cpus);
    if (situation->settings->steady && team_limit_is_found(limit) && decision->steady.threads)
        limit = decision->steady;
    int count = limit.threads;
    while (limit.cause != TEAM_SETTING && count_is_avoided(avoided, count))
        count++;
    return (struct fitted_count){unfitted, MIN(unfitted, count), limit};
}
