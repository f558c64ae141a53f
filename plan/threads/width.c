#include "plan/threads/width.h"

#include "plan/threads/count.h"

/* An engine may confine its host, and with it the pool that inherits the mask. A host that is
 * confined alone says nothing of its team. The pool's threads may be short-lived, so what they last
 * showed is kept. */
static const struct cpuset *find_team_mask(struct team_decision *decision, struct thread *threads) {
    const struct thread *host = NULL;
    threads_each (thread, threads)
        if (thread->decided.runtime_host)
            host = thread;
    if (!host)
        return NULL;
    const struct cpuset *mask = &host->affinity.original_mask;
    int workers = 0, sharing = 0;
    threads_each (thread, threads) {
        if (thread->decided.role != ROLE_WORKER || thread_creator(thread) != host)
            continue;
        bool pin_undone = cpuset_single(mask) >= 0 && thread->decided.mask != MASK_ORIGINAL;
        workers++;
        sharing += cpuset_equal(&thread->affinity.original_mask, mask) && !pin_undone;
    }
    if (workers)
        decision->pool_has_hosts_mask = sharing == workers;
    return decision->pool_has_hosts_mask ? mask : NULL;
}

/* A runtime whose count is live binds its own threads when it is told to, its host among them. So
 * there a host's mask counts only if the pool shares it. Elsewhere each call goes by the mask of
 * the thread that makes it, unless workers have been given CPUs of their own. */
static struct team_limit find_lasting_limit(struct team_decision *decision,
                                            const struct situation *situation,
                                            struct thread *threads) {
    const struct cpuset *team_mask =
        decision->per_call_size ? find_team_mask(decision, threads) : NULL;
    cpuset_copy(&decision->cpus, team_mask ? team_mask : situation->allowed);
    bool widened = false;
    decision->callers_mask_counts = !situation->openmp_binds;
    threads_each (thread, threads) {
        const struct engine_affinity *affinity = &thread->affinity;
        widened |= thread->decided.runtime_host &&
                   !cpuset_within(&affinity->original_mask, situation->allowed);
        decision->callers_mask_counts &= thread->seen.origin != ORIGIN_POOL || !affinity->chosen;
    }
    struct team_limit limit = count_find_limit(situation, &decision->cpus);
    return widened && team_limit_is_found(limit) ? TEAM_NO_LIMIT : limit;
}

void width_decide(struct team_decision *decision, const struct situation *situation,
                  struct thread *threads) {
    struct team_limit lasting = find_lasting_limit(decision, situation, threads);
    bool is_found = team_limit_is_found(lasting), steady = situation->settings->steady;
    if (is_found && !decision->steady.threads)
        decision->steady = lasting;
    decision->lasting = decision->live = is_found && steady ? decision->steady : lasting;
    decision->follows_load = is_found && !steady;
    int budget = situation->teams->crowding.budget;
    if (decision->follows_load && budget && budget < lasting.threads)
        decision->live = (struct team_limit){budget, TEAM_NEIGHBOURS, 0};
}

struct width_limits width_limits_of(const struct team_decision *decision, const struct team *team) {
    return (struct width_limits){(uint16_t)decision->live.threads,
                                 (uint16_t)decision->lasting.threads,
                                 (uint16_t)decision->steady.threads, decision->follows_load,
                                 decision->callers_mask_counts && team->levers.count != LEVER_LIVE};
}

struct team_limit width_explain(const struct team_decision *decision, struct width width) {
    switch (width.narrowing) {
    case BY_LIMIT:
        return decision->lasting;
    case BY_STEADY_LIMIT:
        return decision->steady;
    case BY_MASK:
        return (struct team_limit){width.threads, TEAM_MASK, 0};
    case BY_NEIGHBOURS:
        return (struct team_limit){width.threads, TEAM_NEIGHBOURS, 0};
    case BY_OTHER_CALLS:
        return (struct team_limit){width.threads, TEAM_OTHER_CALLS, 0};
    default:
        return TEAM_NO_LIMIT;
    }
}
