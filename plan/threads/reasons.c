#include "plan/threads/reasons.h"

#include "plan/threads/history.h"
#include "plan/threads/waiting.h"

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
    return thread->history.starvation.dropped ? ", unpinned: its CPU was busy" : "";
}

const char *reasons_wait(const struct teams *teams, const struct team_decision *decision,
                         enum runtime_id id) {
    const struct team *pool = team_pool_of(teams, id);
    if (idling_is_sleep(waiting_of(decision, pool)))
        return "sleep";
    bool is_ours = pool->levers.wait == LEVER_AT_START
                       ? pool->idling != IDLE_SPINS
                       : pool->levers.wait && decision->sets_waiting;
    return is_ours ? "spin" : "unchanged";
}

static void explain_size(struct text *why, const struct situation *situation,
                         const struct team *team) {
    if (team_has_width(team) && team->width < team->count) {
        team_limit_explain(why, team->width_limit);
    } else if (team->count < team->unfitted) {
        team_limit_explain(why, team->limit);
    } else if (team->count_by_variable) {
        text_add(why, "as its own variable says");
    } else {
        const char *kept = situation->enabled ? "as asked" : "switched off";
        text_add(why, "%s", situation->settings->threads_mode ? kept : "PLACE_THREADS is off");
    }
}

static const char *explain_waiting(const struct situation *situation,
                                   const struct team_decision *decision, const struct team *pool) {
    enum idling idling = waiting_of(decision, pool);
    if (!pool->levers.wait)
        return decision->sets_waiting ? pool->why_waiting_stays : NULL;
    if (!idling_is_sleep(idling))
        return idling == IDLE_SPINS_BRIEFLY ? "spins briefly" : NULL;
    if (idling == IDLE_SPINS_BARELY &&
        (decision->spares_quota || pool->levers.wait == LEVER_AT_START))
        return "sleeps to spare the quota";
    if (pool->levers.wait == LEVER_AT_START || situation->settings->wait == WAIT_SLEEP)
        return "sleeps under PLACE_WAIT=sleep";
    return decision->beside_pool ? "sleeps while another pool works"
                                 : "sleeps while its CPUs are wanted";
}

void reasons_team(struct text *why, const struct situation *situation,
                  const struct team_decision *decision, enum runtime_id id) {
    explain_size(why, situation, &situation->teams->of[id]);
    const char *waiting = explain_waiting(situation, decision, team_pool_of(situation->teams, id));
    if (waiting)
        text_add(why, "; %s", waiting);
}
