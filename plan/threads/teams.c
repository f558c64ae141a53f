#include "plan/threads/teams.h"

#include <sys/param.h>

/* A pause between two requests that is shorter than this still counts as computing. */
#define PAUSE (1000 * NS_PER_MS)
#define ADVISE_AFTER (1500 * NS_PER_MS)

static const double busy_load = 0.05;

static int64_t count_down(int64_t time, int64_t span) {
    return time > span ? time - span : 0;
}

/* A site goes by its file's name, and LLVM's OpenMP is also loaded under the name of GNU's. */
void teams_observe_run(struct teams *teams, enum runtime_id id, int64_t run) {
    teams->of[id == RUNTIME_GNU_OPENMP && !teams->of[id].asked ? RUNTIME_LLVM_OPENMP : id].run +=
        run;
}

void teams_observe_load(struct teams *teams, const struct crowding_window *window) {
    /* A team that was cut to one thread would compute in parallel if it could. */
    bool computing =
        crowding_is_parallel(window) || (teams->crowding.budget && window->hosts > 0.2);
    teams->computing_left = computing ? PAUSE : count_down(teams->computing_left, window->span);
    double weight = MIN(1, 2 * (double)window->span / PAUSE);
    bool spins_briefly = false;
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++) {
        struct team *team = &teams->of[id];
        team->load += weight * ((double)team->run / (double)window->span - team->load);
        team->run = 0;
        spins_briefly |= runtime_table[id].wait == LEVER_AT_START && team->load >= busy_load;
    }
    waiting_observe(&teams->waiting, window, spins_briefly);
}

/* Whether a lever already answers the neighbours of the busiest team. */
static bool yields(const struct teams *teams, const struct team_decision *decision) {
    enum team_wait wait = teams_pool_of(teams, decision->busiest)->wait;
    return wait == TEAM_WAIT_FOLLOWS ? decision->sleep != SPINS : wait != TEAM_WAITS_UNCHANGED;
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

const struct team *teams_pool_of(const struct teams *teams, enum runtime_id id) {
    const struct team *gnu = &teams->of[RUNTIME_GNU_OPENMP],
                      *llvm = &teams->of[RUNTIME_LLVM_OPENMP];
    if (!runtime_table[id].on_openmp || (!gnu->asked && !llvm->asked))
        return &teams->of[id];
    return !gnu->asked || llvm->load > gnu->load ? llvm : gnu;
}

static double load_of(const struct teams *teams, enum runtime_id id) {
    double load = MAX(teams->of[id].load, teams_pool_of(teams, id)->load);
    return load < busy_load ? 0 : load;
}

int teams_by_load(const struct teams *teams, enum runtime_id order[RUNTIME_COUNT]) {
    int count = 0;
    for (enum runtime_id id = RUNTIME_NONE + 1; id < RUNTIME_COUNT; id++) {
        if (!teams->of[id].asked)
            continue;
        int at = count++;
        for (; at && load_of(teams, order[at - 1]) < load_of(teams, id); at--)
            order[at] = order[at - 1];
        order[at] = id;
    }
    return count;
}

/* An engine may confine its host, and with it the pool that inherits the mask. A host that is
 * confined alone, as OMP_PROC_BIND does it, says nothing of the team. The pool's threads may be
 * short-lived, so what they last showed is kept. */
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

/* Narrows `cpus` to those that count. We know nothing of the CPUs beyond those that the process
 * started with, so an engine that has `widened` itself past them has no limit. */
static struct team_limit find_limit(const struct situation *situation, struct cpuset *cpus,
                                    bool widened) {
    const struct settings *settings = situation->settings;
    enum mode mode = situation->enabled ? settings->threads_mode : MODE_OFF;
    if (mode == MODE_GIVEN)
        return (struct team_limit){settings->threads, TEAM_SETTING, 0};
    if (mode == MODE_OFF || !situation->machine || widened)
        return TEAM_NO_LIMIT;
    return team_limit_find(cpus, situation->machine, situation->plan, settings);
}

static int default_size(enum default_size size, const struct machine *machine,
                        const struct cpuset *cpus) {
    if (size == SIZE_BY_CPUS || !machine)
        return cpuset_count(cpus);
    struct cpuset cores;
    machine_cores_of(machine, size == SIZE_BY_CORES ? cpus : &machine->online, &cores);
    return cpuset_count(&cores);
}

bool teams_count_is_unsafe(struct unsafe_counts unsafe, int count) {
    return count && (count == unsafe.first || count == unsafe.second);
}

struct team teams_count_at_start(const struct situation *situation, enum runtime_id id, int asked,
                                 struct unsafe_counts unsafe, struct cpuset *cpus) {
    struct team team = situation->teams->of[id];
    team.asked =
        asked ? asked : default_size(runtime_table[id].default_size, situation->machine, cpus);
    team.count = COUNT_FITTED;
    team.limit = find_limit(situation, cpus, !cpuset_within(cpus, situation->allowed));
    int count = team.limit.threads;
    while (team.limit.cause != TEAM_SETTING && teams_count_is_unsafe(unsafe, count))
        count++;
    team.now = MIN(team.asked, count);
    return team;
}

/* A choice that lasts goes by causes that last. A brief spin costs an idle machine nothing, and
 * takes little from a neighbour. */
enum team_wait teams_wait_at_start(const struct team_decision *decision, enum runtime_id id,
                                   bool can_follow) {
    if (runtime_table[id].wait == LEVER_LIVE)
        return TEAM_WAIT_FOLLOWS;
    if (!decision->sets_waiting)
        return TEAM_WAITS_UNCHANGED;
    if (can_follow)
        return TEAM_WAIT_FOLLOWS;
    return decision->sleep_lasts ? TEAM_NEVER_SPINS : TEAM_SPINS_BRIEFLY;
}

static void decide_counts(struct team_decision *decision, const struct situation *situation,
                          struct thread *threads) {
    const struct cpuset *team_mask = find_team_mask(decision, threads);
    bool widened = false;
    cpuset_copy(&decision->cpus, team_mask ? team_mask : situation->allowed);
    decision->pinned_by_engine = false;
    threads_each (thread, threads) {
        decision->pinned_by_engine |=
            thread->decided.role != ROLE_HELPER && thread->affinity.pin >= 0;
        widened |= thread->decided.runtime_host &&
                   !cpuset_within(&thread->affinity.original_mask, situation->allowed);
    }
    decision->lasting = find_limit(situation, &decision->cpus, widened);
    bool follows =
        decision->lasting.cause != TEAM_UNLIMITED && decision->lasting.cause != TEAM_SETTING;
    int budget = follows ? situation->teams->crowding.budget : 0;
    decision->live = budget && budget < decision->lasting.threads
                         ? (struct team_limit){budget, TEAM_NEIGHBOURS, 0}
                         : decision->lasting;
}

static enum wait_mode find_wait_mode(const struct team_decision *decision,
                                     const struct situation *situation) {
    enum wait_mode mode = decision->sets_waiting ? situation->settings->wait : WAIT_OFF;
    /* A team that can shrink has the better answer, and must see its neighbours to find it. */
    bool shrinks = runtime_table[decision->busiest].count == LEVER_LIVE &&
                   situation->settings->threads_mode == MODE_AUTO;
    return mode == WAIT_AUTO && shrinks ? WAIT_OFF : mode;
}

/* Whether the busiest team, spinning for this share of the time, would use up the quota by more
 * than the tenth that sleeping can cost. A quota is in thousandths of a CPU. */
static bool exceeds_quota(const struct team_decision *decision, const struct situation *situation,
                          double share) {
    int64_t quota = situation->machine ? situation->machine->quota : 0;
    quota /= MAX(1, situation->settings->replica.count);
    return quota && share * situation->teams->of[decision->busiest].now * 900 > (double)quota;
}

static enum sleep_cause find_sleep_cause(const struct team_decision *decision,
                                         const struct situation *situation) {
    const struct teams *teams = situation->teams;
    /* A host that sleeps at its barriers seems to rest a little. */
    double margin = decision->sleep == SLEEPS_UNDER_QUOTA ? 1.4 : 1;
    if (exceeds_quota(decision, situation, MIN(1, margin * (1 - teams->waiting.rest))))
        return SLEEPS_UNDER_QUOTA;
    int pools = 0;
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
        pools += runtime_table[id].starts_pool && teams->of[id].load >= busy_load;
    return pools > 1 ? SLEEPS_BESIDE_POOL : teams->waiting.sleeps ? SLEEPS_CONTENDED : SPINS;
}

static void decide_waiting(struct team_decision *decision, const struct situation *situation) {
    const struct waiting *waiting = &situation->teams->waiting;
    decision->sets_waiting = situation->enabled && situation->settings->wait;
    enum wait_mode mode = find_wait_mode(decision, situation);
    decision->sleep = mode == WAIT_AUTO    ? find_sleep_cause(decision, situation)
                      : mode == WAIT_SLEEP ? SLEEPS_AS_SET
                                           : SPINS;
    bool over_quota = mode == WAIT_AUTO && exceeds_quota(decision, situation, 1);
    decision->sleep_lasts = over_quota || mode == WAIT_SLEEP;
    /* A long spin would run on into the pauses, which alone keep some teams within the quota. */
    bool pauses = mode == WAIT_AUTO && (waiting->rest > 0.2 || over_quota);
    if (decision->sleep != SPINS)
        decision->idling = waiting->sleeps && waiting->defers ? IDLE_DEFERS : IDLE_SLEEPS;
    else
        decision->idling = pauses ? IDLE_SPINS_BRIEFLY : IDLE_SPINS;
}

void teams_decide(struct team_decision *decision, const struct situation *situation,
                  struct thread *threads) {
    const struct teams *teams = situation->teams;
    enum runtime_id order[RUNTIME_COUNT];
    decision->busiest = teams_by_load(teams, order) ? order[0] : RUNTIME_NONE;
    const struct team *busiest = &teams->of[decision->busiest];
    decision->on_cpu = decision->busiest;
    int gnu_workers = 0;
    threads_each (thread, threads) {
        decision->on_cpu &= !thread->seen.launched;
        gnu_workers += thread->site->runtime == RUNTIME_GNU_OPENMP;
    }
    decision->gnu_pools_fit = situation->settings->sweep_ms && gnu_workers &&
                              gnu_workers < cpuset_count(situation->allowed);
    decision->live_size = 0;
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
        decision->live_size += runtime_table[id].count == LEVER_LIVE ? teams->of[id].now : 0;
    decide_counts(decision, situation, threads);
    decide_waiting(decision, situation);

    decision->resizes =
        decision->live_size && situation->enabled && situation->settings->threads_mode == MODE_AUTO;
    bool follows = decision->sets_waiting && decision->on_cpu &&
                   teams_pool_of(teams, decision->busiest)->wait == TEAM_WAIT_FOLLOWS;
    decision->counts_peers = teams->computing_left && (decision->resizes || follows);

    bool has_own_cpus = busiest->now > 1 && !teams->crowding.budget;
    decision->suits_pins = teams->computing_left && has_own_cpus && !teams->crowded_for &&
                           teams->crowding.crowded_windows < 2 && decision->sleep == SPINS &&
                           (decision->live_size || !decision->pinned_by_engine);
    decision->exceeded = (struct team_limit){0};
    if (teams->crowded_for >= ADVISE_AFTER)
        decision->exceeded = (struct team_limit){teams->count_to_advise, TEAM_NEIGHBOURS, 0};
    else if (!decision->live_size)
        decision->exceeded = decision->lasting;
    /* A default that has stepped over an unsafe count must not be advised back to it. */
    if (!runtime_table[decision->busiest].fits_requests && busiest->count == COUNT_FITTED &&
        busiest->limit.threads && decision->exceeded.threads == busiest->limit.threads)
        decision->exceeded.threads = MAX(busiest->limit.threads, busiest->now);
}
