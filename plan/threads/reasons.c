#include "plan/threads/reasons.h"

#include "plan/threads/history.h"

const char *reasons_role(const struct thread *thread) {
    static const char *const names[] = {"helper", "host", "worker"};
    return names[thread->decided.role];
}

static const char *explain_helper(const struct thread *thread) {
    if (history_is_heavy(thread))
        return thread->history.weight.times_heavy ? "heavy" : "its site is heavy";
    if (history_is_light(thread))
        return thread->history.woken ? "light" : "its site is light";
    return thread->history.woken ? "not proved light" : "has not woken";
}

const char *reasons_why(const struct thread *thread) {
    const struct observed *seen = &thread->seen;
    if (seen->rule != RULE_NONE)
        return seen->rule == RULE_KEEP ? "kept by PLACE_RULES" : "PLACE_RULES";
    switch (thread->decided.reason) {
    case REASON_LIBRARY:
        if (seen->origin == ORIGIN_POOL)
            return "from a pool library";
        return history_is_heavy(thread) ? "driver or allocator, heavy" : "driver or allocator";
    case REASON_PIN:
        return seen->launched ? "pinned, and launches" : "pinned by the engine";
    case REASON_LAUNCHES:
        return "launches GPU work";
    case REASON_RUNTIME:
        return "calls the runtime";
    case REASON_DRIVES_POOL:
        return "drives the pool";
    case REASON_NO_OTHER_HOST:
        return seen->main ? "main thread, no other host" : "started the pool";
    case REASON_BEHAVIOUR:
        return "computes with the host";
    default:
        return explain_helper(thread);
    }
}

const char *reasons_remark(const struct thread *thread) {
    if (thread->decided.mask == MASK_APART)
        return ", kept off its host's CPU";
    return thread->history.starvation.dropped ? ", unpinned: its CPU was busy" : "";
}

const char *reasons_wait(const struct teams *teams, const struct team_decision *decision,
                         enum runtime_id id) {
    enum team_wait wait = teams_pool_of(teams, id)->wait;
    bool sleeps = wait == TEAM_WAIT_FOLLOWS ? decision->sleep != SPINS : wait == TEAM_NEVER_SPINS;
    return sleeps                                                    ? "sleep"
           : wait == TEAM_WAITS_UNCHANGED || !decision->sets_waiting ? "unchanged"
                                                                     : "spin";
}

static const char *explain_kept_count(const struct situation *situation, const struct team *team) {
    if (team->count == COUNT_SET_BY_USER)
        return "as its own variable says";
    if (!situation->settings->threads_mode)
        return "PLACE_THREADS is off";
    return situation->enabled ? "as asked" : "switched off";
}

void reasons_team(struct text *why, const struct situation *situation,
                  const struct team_decision *decision, enum runtime_id id) {
    static const char *const sleep_causes[] = {
        [SPINS] = "",
        [SLEEPS_AS_SET] = "; sleeps under PLACE_WAIT=sleep",
        [SLEEPS_UNDER_QUOTA] = "; sleeps to spare the quota",
        [SLEEPS_CONTENDED] = "; sleeps while its CPUs are wanted",
        [SLEEPS_BESIDE_POOL] = "; sleeps while another pool works"};
    const struct team *team = &situation->teams->of[id];
    enum team_wait wait = teams_pool_of(situation->teams, id)->wait;
    if (team->now < team->asked)
        team_limit_explain(why, team->limit);
    else
        text_add(why, "%s", explain_kept_count(situation, team));
    if (wait == TEAM_WAIT_FOLLOWS && decision->idling != IDLE_SPINS_BRIEFLY)
        text_add(why, "%s", sleep_causes[decision->sleep]);
    else if (wait == TEAM_WAIT_FOLLOWS || wait == TEAM_SPINS_BRIEFLY)
        text_add(why, "; spins briefly");
    else if (!wait && runtime_table[id].wait && decision->sets_waiting)
        text_add(why, "; its waiting was set by hand, or its version is not known");
}
