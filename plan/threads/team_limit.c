#include "plan/threads/team_limit.h"

static void lower(struct team_limit *limit, int threads, enum team_cause cause) {
    if (threads < limit->threads) {
        limit->threads = threads;
        limit->cause = cause;
    }
}

struct team_limit team_limit_find(struct cpuset *cpus, const struct machine *machine,
                                  const struct plan *plan, const struct settings *settings) {
    struct team_limit limit = TEAM_NO_LIMIT;
    if (!cpuset_narrow(cpus, &machine->allowed))
        cpuset_copy(cpus, &machine->allowed);
    lower(&limit, cpuset_count(cpus), TEAM_MASK);
    cpuset_narrow(cpus, &plan->usable);
    lower(&limit, cpuset_count(cpus), TEAM_SHARE);
    machine_drop_lowpower(machine, cpus);
    lower(&limit, cpuset_count(cpus), TEAM_LOWPOWER);
    if (machine->quota)
        lower(&limit, plan_quota_threads(machine->quota, settings->replica), TEAM_QUOTA);
    limit.quota = machine->quota;
    return limit;
}

static void add_thousandths(struct text *text, int64_t value) {
    int hundredths = (int)(value % 1000 / 10);
    text_add(text, "%lld", (long long)(value / 1000));
    if (hundredths % 10)
        text_add(text, ".%02d", hundredths);
    else if (hundredths)
        text_add(text, ".%d", hundredths / 10);
}

void team_limit_explain(struct text *text, struct team_limit limit) {
    const char *cpus = limit.threads == 1 ? "CPU" : "CPUs";
    switch (limit.cause) {
    case TEAM_SETTING:
        text_add(text, "under PLACE_THREADS=%d", limit.threads);
        break;
    case TEAM_MASK:
        text_add(text, "on a mask of %d %s", limit.threads, cpus);
        break;
    case TEAM_SHARE:
        text_add(text, "on a replica's share of %d %s", limit.threads, cpus);
        break;
    case TEAM_LOWPOWER:
        text_add(text, "on %d %s, not counting low-power cores", limit.threads, cpus);
        break;
    case TEAM_QUOTA:
        text_add(text, "under a quota of ");
        add_thousandths(text, limit.quota);
        text_add(text, limit.quota == 1000 ? " CPU" : " CPUs");
        break;
    case TEAM_NEIGHBOURS:
        text_add(text, "where busy neighbours leave it %d %s", limit.threads, cpus);
        break;
    case TEAM_OTHER_CALLS:
        text_add(text, "where its other calls leave each one %d %s", limit.threads, cpus);
        break;
    case TEAM_UNLIMITED:
        break;
    }
}
