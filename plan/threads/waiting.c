#include "plan/threads/waiting.h"

#include <sys/param.h>

/* A team that is given its count for each call shrinks when it is crowded, and spins inside its
 * calls whatever we do. If it slept between them, it would not see that it is crowded. */
static enum wait_mode find_mode(const struct team_decision *decision,
                                const struct situation *situation) {
    enum wait_mode mode = decision->sets_waiting ? situation->settings->wait : WAIT_OFF;
    bool shrinks = situation->teams->of[decision->busiest].levers.count == LEVER_LIVE &&
                   situation->settings->threads_mode == MODE_AUTO && !situation->settings->steady;
    return mode == WAIT_AUTO && shrinks ? WAIT_OFF : mode;
}

/* Whether the busiest team, if it spun for this share of the time, would need over a tenth more
 * than its quota. A quota is in thousandths of a CPU. */
static bool exceeds_quota(const struct team_decision *decision, const struct situation *situation,
                          double share) {
    const struct team *team = &situation->teams->of[decision->busiest];
    int threads = team->levers.width ? MIN(team->count, decision->lasting.threads) : team->count;
    int64_t quota = situation->machine ? situation->machine->quota : 0;
    quota /= MAX(1, situation->settings->replica.count);
    return quota && share * threads * 900 > (double)quota;
}

static bool has_several_busy_pools(const struct teams *teams) {
    int pools = 0;
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
        pools += runtime_table[id].starts_pool && team_is_busy(&teams->of[id]);
    return pools > 1;
}

/* Under a quota, the CPUs themselves are free. A worker that slept at once would then lose more by
 * waking than it saves, in work that has very short parallel regions. Throttling looks like
 * contention, so under a quota that counts only if others fill the CPUs. */
static enum idling choose_idling(const struct team_decision *decision,
                                 const struct contention *contention, bool over_quota) {
    if (contention->sleeps && contention->defers)
        return IDLE_DEFERS;
    if (decision->beside_pool)
        return IDLE_SLEEPS;
    if (decision->spares_quota)
        return contention->sleeps && contention->cpus_are_full ? IDLE_SLEEPS : IDLE_SPINS_BARELY;
    if (contention->sleeps)
        return IDLE_SLEEPS;
    /* A sibling's request may come at any moment, and take the CPU of one of our threads. The
     * others would then spin for it until their turn is over. */
    if (contention->siblings_left && !runtime_table[decision->busiest].never_spins_long)
        return IDLE_SPINS_BARELY;
    /* A long spin would run on into the pauses, which alone keep some teams within their quota. */
    return contention->rest > 0.2 || over_quota ? IDLE_SPINS_BRIEFLY : IDLE_SPINS;
}

void waiting_decide(struct team_decision *decision, const struct situation *situation) {
    const struct contention *contention = &situation->teams->contention;
    decision->sets_waiting = situation->enabled && situation->settings->wait;
    enum wait_mode mode = find_mode(decision, situation);
    /* A host that sleeps at its barriers seems to rest a little, hence the margin. */
    double spinning = MIN(1, (decision->spares_quota ? 1.4 : 1) * (1 - contention->rest));
    bool is_auto = mode == WAIT_AUTO, over_quota = is_auto && exceeds_quota(decision, situation, 1);
    decision->spares_quota = is_auto && exceeds_quota(decision, situation, spinning);
    decision->beside_pool = is_auto && has_several_busy_pools(situation->teams);
    decision->idling = is_auto              ? choose_idling(decision, contention, over_quota)
                       : mode == WAIT_SLEEP ? IDLE_SLEEPS
                                            : IDLE_SPINS;
    bool quota_is_short =
        situation->machine && situation->machine->quota && situation->teams->throttled_left;
    decision->pollers_nap = mode == WAIT_SLEEP || (is_auto && quota_is_short);
    /* A choice that lasts goes by causes that last. A brief spin costs an idle machine nothing, and
     * takes little from a neighbour. */
    decision->lasting_idling = mode == WAIT_SLEEP ? IDLE_SLEEPS
                               : over_quota       ? IDLE_SPINS_BARELY
                                                  : IDLE_SPINS_BRIEFLY;
}

enum idling waiting_of(const struct team_decision *decision, const struct team *pool) {
    if (pool->levers.wait == LEVER_NONE)
        return IDLE_SPINS;
    return pool->levers.wait == LEVER_LIVE ? decision->idling : pool->idling;
}
