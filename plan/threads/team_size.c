#include "plan/threads/team_size.h"

/* A pause between two requests that is shorter than this changes nothing. */
#define PAUSE (1000 * NS_PER_MS)
#define ADVISE_AFTER (1500 * NS_PER_MS)

static int64_t count_down(int64_t time, int64_t span) {
    return time > span ? time - span : 0;
}

void team_size_observe_load(struct team_size *size, const struct crowding_window *window) {
    /* A team that was cut to one thread would compute in parallel if it could. */
    bool computing = crowding_is_parallel(window) || (size->crowding.budget && window->hosts > 0.2);
    size->computing_left = computing ? PAUSE : count_down(size->computing_left, window->span);
}

bool team_size_is_computing(const struct team_size *size) {
    return size->computing_left > 0;
}

void team_size_observe_neighbours(struct team_size *size, const struct crowding_window *window,
                                  bool can_resize, uint64_t seed) {
    size->has_peers = window->engines > 1;
    if (can_resize) {
        size->crowding.seed += seed + (uint64_t)window->span;
        crowding_observe(&size->crowding, window);
        size->crowded_for = 0;
    } else if (crowding_is_crowded(window) && crowding_first_cut(window) < window->threads) {
        size->crowded_for += window->span < ADVISE_AFTER / 5 ? window->span : ADVISE_AFTER / 5;
        size->count_to_advise = crowding_first_cut(window);
    } else {
        size->crowded_for = count_down(size->crowded_for, window->span);
    }
}

/* An engine may confine its host, and with it the pool that inherits the mask. A host that is
 * confined alone, as OMP_PROC_BIND does it, says nothing of the team. The pool's threads may be
 * short-lived, so what they last showed is kept. */
static const struct cpuset *find_team_mask(struct team_size *size, struct thread *threads) {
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
        size->pool_has_hosts_mask = sharing == workers;
    return size->pool_has_hosts_mask ? mask : NULL;
}

/* We know nothing of the CPUs beyond those that the process started with. */
static bool has_widened_itself(const struct cpuset *allowed, struct thread *threads) {
    threads_each (thread, threads)
        if (thread->decided.runtime_host &&
            !cpuset_within(&thread->affinity.original_mask, allowed))
            return true;
    return false;
}

struct team_facts team_size_decide(struct team_size *size, struct cpuset *cpus,
                                   const struct team_situation *situation, struct thread *threads) {
    const struct cpuset *team_mask = find_team_mask(size, threads);
    cpuset_copy(cpus, team_mask ? team_mask : situation->allowed);
    size->pinned_by_engine = false;
    threads_each (thread, threads)
        size->pinned_by_engine |= thread->decided.role != ROLE_HELPER && thread->affinity.pin >= 0;

    size->without_neighbours = TEAM_NO_LIMIT;
    if (situation->mode == MODE_AUTO && !has_widened_itself(situation->allowed, threads))
        size->without_neighbours =
            team_limit_find(cpus, situation->machine, situation->plan, situation->settings);
    else
        size->crowding = (struct crowding){0};
    if (situation->mode == MODE_GIVEN)
        size->without_neighbours =
            (struct team_limit){situation->settings->threads, TEAM_SETTING, 0};
    int budget = size->crowding.budget;
    size->live = budget && budget < size->without_neighbours.threads
                     ? (struct team_limit){budget, TEAM_NEIGHBOURS, 0}
                     : size->without_neighbours;

    struct team_facts facts = {.size = situation->live_size};
    /* Other engines keep to their own cores, which other programs do not. */
    bool has_own_cpus = size->has_peers || (facts.size > 1 && !budget);
    facts.suits_pins = team_size_is_computing(size) && has_own_cpus && !size->crowded_for &&
                       size->crowding.crowded_windows < 2;
    if (size->crowded_for >= ADVISE_AFTER)
        facts.exceeded = (struct team_limit){size->count_to_advise, TEAM_NEIGHBOURS, 0};
    else if (!facts.size)
        facts.exceeded = size->without_neighbours;
    return facts;
}
