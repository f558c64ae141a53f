#include "plan/threads/teams.h"

#include "plan/threads/waiting.h"
#include "plan/threads/width.h"

#include <sys/param.h>

/* A pause between two requests that is shorter than this still counts as computing. */
#define PAUSE (1000 * NS_PER_MS)
/* Naps end the throttling that called for them, and each try without them costs a stall. */
#define THROTTLING_REMEMBERED (60000 * NS_PER_MS)
#define ADVISE_AFTER (1500 * NS_PER_MS)

static int64_t count_down(int64_t time, int64_t span) {
    return time > span ? time - span : 0;
}

/* A thread's runtime is told from the name of a file, and one OpenMP runtime may be installed under
 * another's name. Its time then goes to the OpenMP runtime that is really there. */
void teams_observe_run(struct teams *teams, enum runtime_id id, int64_t run) {
    for (enum runtime_id other = 0; other < RUNTIME_COUNT; other++)
        if (runtime_table[id].is_openmp && !teams->of[id].count && runtime_table[other].is_openmp)
            id = teams->of[other].count ? other : id;
    teams->of[id].run += run;
}

void teams_observe_load(struct teams *teams, const struct crowding_window *window) {
    /* A team that was cut to one thread would compute in parallel if it could. */
    bool computing =
        crowding_is_parallel(window) || (teams->crowding.budget && window->hosts > 0.2);
    teams->computing_left = computing ? PAUSE : count_down(teams->computing_left, window->span);
    teams->serving_left =
        computing || window->hosts > 0.02 ? PAUSE : count_down(teams->serving_left, window->span);
    teams->throttled_left =
        window->throttled ? THROTTLING_REMEMBERED : count_down(teams->throttled_left, window->span);
    /* in_call tells of one instant, so it counts no more after a long rest or a freeze. */
    double trust = (double)MIN(window->span, PAUSE / 10) / (2 * PAUSE);
    teams->idle_in_calls +=
        trust * (window->in_call - MIN(1, window->hosts) - teams->idle_in_calls);
    double weight = MIN(1, 2 * (double)window->span / PAUSE);
    bool spins_briefly = false;
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++) {
        struct team *team = &teams->of[id];
        team->load += weight * ((double)team->run / (double)window->span - team->load);
        team->run = 0;
        spins_briefly |= runtime_table[id].never_spins_long && team_is_busy(team);
    }
    contention_observe(&teams->contention, window, spins_briefly);
}

/* Whether the busiest team already gives way to its neighbours by how it waits. */
static bool yields(const struct teams *teams, const struct team_decision *decision) {
    return waiting_of(decision, team_pool_of(teams, decision->busiest)) != IDLE_SPINS;
}

void teams_observe_neighbours(struct teams *teams, const struct team_decision *decision,
                              const struct crowding_window *window, uint64_t seed) {
    if (decision->resizes) {
        teams->crowding.seed += seed + (uint64_t)window->span;
        crowding_observe(&teams->crowding, window);
        teams->crowded_for = 0;
        return;
    }
    teams->crowding = (struct crowding){0};
    if (crowding_is_crowded(window) && crowding_first_cut(window) < window->threads &&
        !yields(teams, decision)) {
        teams->crowded_for += MIN(window->span, ADVISE_AFTER / 5);
        teams->count_to_advise = crowding_first_cut(window);
    } else {
        teams->crowded_for = count_down(teams->crowded_for, window->span);
    }
}

int teams_threads_in_calls(const struct teams *teams, const struct team_decision *decision,
                           double hosts) {
    const struct team *busiest = &teams->of[decision->busiest];
    bool others_compute = !team_has_width(busiest) && team_is_busy(busiest);
    int width = 0;
    for (const struct team *team = teams->of; team < teams->of + RUNTIME_COUNT; team++)
        width = MAX(width, team_has_width(team) ? team->width : 0);
    if (team_has_width(busiest) && team_is_busy(team_pool_of(teams, decision->busiest)))
        width = busiest->width;
    return others_compute ? 0 : width * MAX(1, (int)(hosts + 0.5));
}

static void survey_threads(struct team_decision *decision, const struct situation *situation,
                           struct thread *threads) {
    int workers[RUNTIME_COUNT] = {0};
    decision->on_cpu = decision->busiest;
    decision->pinned_by_engine = false;
    threads_each (thread, threads) {
        decision->on_cpu &= !thread->seen.launched;
        decision->pinned_by_engine |=
            thread->decided.role != ROLE_HELPER && thread->affinity.pin >= 0;
        workers[thread->site->runtime]++;
    }
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
        decision->pool_fits[id] = situation->settings->sweep_ms && workers[id] &&
                                  workers[id] < cpuset_count(situation->allowed);
}

/* The limit that the user should be told of, since no lever of ours enforces it. */
static struct team_limit find_exceeded(const struct team_decision *decision,
                                       const struct teams *teams) {
    const struct team *busiest = &teams->of[decision->busiest];
    if (teams->crowded_for >= ADVISE_AFTER)
        return (struct team_limit){teams->count_to_advise, TEAM_NEIGHBOURS, 0};
    if (team_has_width(busiest))
        return (struct team_limit){0};
    /* A default that has stepped over an avoided count must not be advised back to it. */
    struct team_limit limit = decision->lasting;
    if (!runtime_table[decision->busiest].fits_requests && limit.threads == busiest->limit.threads)
        limit.threads = MAX(limit.threads, busiest->count);
    return limit;
}

/* Calls that mostly wait, as those of a pipeline's stage do for the one before, take no CPU from a
 * sibling. A team that has been cut to one thread cannot show whether it would use more. */
static int find_demand(const struct team_decision *decision, const struct teams *teams) {
    const struct team *busiest = &teams->of[decision->busiest];
    if (!decision->resizes || teams->idle_in_calls > 0.25)
        return 0;
    if (busiest->width_limit.cause == TEAM_MASK)
        return busiest->width;
    return teams->computing_left || busiest->width == 1 ? MAX(1, busiest->count) : 1;
}

void teams_decide(struct team_decision *decision, const struct situation *situation,
                  struct thread *threads) {
    const struct teams *teams = situation->teams;
    enum runtime_id order[RUNTIME_COUNT];
    decision->busiest = team_order_by_load(teams, order) ? order[0] : RUNTIME_NONE;
    decision->busiest_computes =
        teams->of[decision->busiest].called || team_is_busy(team_pool_of(teams, decision->busiest));
    bool has_width = false;
    decision->per_call_size = 0;
    for (const struct team *team = teams->of; team < teams->of + RUNTIME_COUNT; team++) {
        has_width |= team_has_width(team);
        decision->may_have_pool |= team->loaded && threads && threads->next;
        decision->per_call_size += team->levers.count == LEVER_LIVE ? team_size(team) : 0;
    }
    survey_threads(decision, situation, threads);
    width_decide(decision, situation, threads);
    waiting_decide(decision, situation);

    decision->resizes = has_width && decision->follows_load;
    decision->demand = find_demand(decision, teams);
    bool can_sleep = decision->sets_waiting && decision->on_cpu &&
                     team_pool_of(teams, decision->busiest)->levers.wait == LEVER_LIVE;
    decision->counts_peers = teams->serving_left && (decision->resizes || can_sleep);
    bool has_own_cpus = team_size(&teams->of[decision->busiest]) > 1 && !teams->crowding.budget;
    decision->suits_pins = teams->computing_left && has_own_cpus && !teams->crowded_for &&
                           teams->crowding.crowded_windows < 2 &&
                           !idling_is_sleep(decision->idling) &&
                           (decision->per_call_size || !decision->pinned_by_engine);
    decision->exceeded = find_exceeded(decision, teams);
}
