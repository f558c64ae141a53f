/* Width through decide(), in simulated services. The simulated scheduler shares the CPUs, or the
 * quota, evenly among all runnable threads. Each worker samples at its own moments, with noise. */
#include "plan/threads/width.h"
#include "plan/threads/decide.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <string.h>

enum { TICK_MS = 5, WORKER_LIMIT = 64 };

static struct {
    uint64_t seed;
    struct situation situation;
    int cpus, quota, neighbours, count, now;
    struct worker {
        struct teams teams;
        struct decision decision;
        int calls; /* in flight */
        int changes, sampled_at, next_sample;
        double run, wait, hosts, idle, group;
    } workers[WORKER_LIMIT];
} sim;

#define each_worker(it)                                                                            \
    for (struct worker * (it) = sim.workers; (it) < sim.workers + sim.count; (it)++)

static struct team *team_of(struct worker *worker) {
    return &worker->teams.of[RUNTIME_PYTORCH];
}

static int width_for(struct worker *worker, struct width_request request) {
    return width_of_call(width_limits_of(&worker->decision.teams, team_of(worker)), request)
        .threads;
}

static void decide_for(struct worker *worker) {
    sim.situation.teams = &worker->teams;
    decide(&worker->decision, &sim.situation, NULL);
}

static void set_machine(int cpus, int quota, const char *environment) {
    const char *limit = quota ? format("sys/fs/cgroup/cpu.max = %d00000 100000", quota) : "";
    const struct world *world =
        world_make(format("%s%s", world_cores(cpus, 1), limit), environment);
    sim.situation = (struct situation){&world->settings, &world->machine, &world->plan,
                                       &world->machine.allowed, .enabled = true};
    sim.cpus = cpus;
    sim.quota = quota;
}

/* Every worker's program has set a thread for each CPU of the machine. */
static void begin(int cpus, int quota, int count, const char *environment, uint64_t seed) {
    memset(&sim, 0, sizeof sim);
    set_machine(cpus, quota, environment);
    sim.seed = seed;
    sim.count = count;
    each_worker(worker) {
        *team_of(worker) = (struct team){.loaded = true,
                                         .levers.width = LEVER_LIVE,
                                         .unfitted = cpus,
                                         .count = cpus,
                                         .called = true,
                                         .width = cpus};
        worker->calls = 1;
        worker->next_sample = 50 + draw(&sim.seed, 50);
        decide_for(worker);
    }
}

static void sample(struct worker *worker) {
    const struct team_decision *decision = &worker->decision.teams;
    int span = sim.now - worker->sampled_at;
    double noise = (draw(&sim.seed, 201) - 100) / 1000.0;
    struct crowding_window window = {.span = span * NS_PER_MS,
                                     .cpus = sim.cpus,
                                     .run = worker->run / span,
                                     .wait = worker->wait / span + fabs(noise),
                                     .hosts = worker->hosts / span,
                                     .has_idle = true,
                                     .idle = fmax(0, worker->idle / span + noise - 0.05),
                                     .group_load = sim.quota ? worker->group / span + noise / 2 : 0,
                                     .engines = 1};
    each_worker(other) {
        bool is_peer =
            other != worker && other->decision.teams.counts_peers && decision->counts_peers;
        window.engines += is_peer;
        window.rank += is_peer && other < worker;
    }
    window.threads = teams_threads_in_calls(&worker->teams, decision, window.hosts);
    bool in_quota = sim.quota && crowding_narrow_to_quota(&window, decision->lasting.threads);
    teams_observe_load(&worker->teams, &window);
    teams_observe_neighbours(&worker->teams, decision, &window,
                             (uint64_t)(worker - sim.workers) + sim.seed);
    decide_for(worker);
    worker->run = worker->wait = worker->hosts = worker->idle = worker->group = 0;
    worker->sampled_at = sim.now;
    worker->next_sample =
        sim.now + (!in_quota && crowding_is_urgent(&worker->teams.crowding) ? 45 : 100);
}

static int threads_of(struct worker *worker) {
    return worker->calls * team_of(worker)->width;
}

static int total_threads(void) {
    int total = 0;
    each_worker(worker) total += threads_of(worker);
    return total;
}

static void tick(void) {
    each_worker(worker) {
        int width =
            !worker->calls
                ? team_of(worker)->width
                : width_for(worker, (struct width_request){sim.cpus, .calls = worker->calls});
        worker->changes += width != team_of(worker)->width;
        team_of(worker)->width = width;
    }
    double demand = sim.neighbours + total_threads(), supply = sim.quota ? sim.quota : sim.cpus;
    double share = demand > supply ? supply / demand : 1;
    sim.now += TICK_MS;
    each_worker(worker) {
        worker->run += TICK_MS * threads_of(worker) * share;
        worker->wait += TICK_MS * threads_of(worker) * (1 - share);
        worker->hosts += TICK_MS * worker->calls;
        worker->idle += TICK_MS * (sim.cpus - demand * share);
        worker->group += TICK_MS * demand * share;
        if (sim.now >= worker->next_sample)
            sample(worker);
    }
}

/* Returns how often any width changed. */
static int advance(int milliseconds) {
    int changes = 0;
    for (int end = sim.now + milliseconds; sim.now < end;)
        tick();
    each_worker(worker) {
        changes += worker->changes;
        worker->changes = 0;
    }
    return changes;
}

#define CHECK(condition)                                                                           \
    ck_assert_msg(condition, "%s: %d CPUs, quota %d, %d workers, %d threads, the first has %d",    \
                  #condition, sim.cpus, sim.quota, sim.count, total_threads(),                     \
                  threads_of(sim.workers))

/* The busy workers use what there is and no more, none has under half its share, and that lasts. */
static void check_settled(int busy) {
    int supply = (sim.quota ? sim.quota : sim.cpus) - sim.neighbours;
    CHECK(total_threads() == (supply > busy ? supply : busy));
    each_worker(worker) CHECK(!worker->calls || threads_of(worker) >= supply / busy / 2);
    CHECK(!advance(10000));
}

START_TEST(workers_settle_fairly_and_the_last_busy_one_gets_everything) {
    uint64_t seed = (uint64_t)_i + 1;
    int cpus = 2 << _i % 8, count = _i < 8 ? 64 : 2 + draw(&seed, 63);
    int quota = _i >= 16 && cpus > 2 ? 2 + draw(&seed, cpus / 2 - 1) : 0;
    begin(cpus, quota, count, "PLACE_THREADS=auto", seed);
    advance(15000);
    check_settled(count);
    for (int i = 1; i < count; i++)
        sim.workers[i].calls = 0;
    advance(2500);
    check_settled(1);
}
END_TEST

START_TEST(request_threads_divide_what_a_neighbour_leaves) {
    int cpus = 8 << _i;
    begin(cpus, 0, 1, "PLACE_THREADS=auto", (uint64_t)_i);
    sim.workers->calls = 4;
    advance(TICK_MS);
    CHECK(team_of(sim.workers)->width == cpus / 4 && !advance(3000));
    sim.neighbours = cpus / 2;
    advance(4000);
    CHECK(team_of(sim.workers)->width == cpus / 8 && !advance(10000));
}
END_TEST

START_TEST(repeatable_width_never_changes) {
    static const char *const settings[] = {"PLACE_THREADS=auto", "PLACE_THREADS=steady",
                                           "PLACE_THREADS=4"};
    struct width_request request = {16, .mask_cpus = 2, .calls = 3, .repeatable = !_i};
    begin(16, 4, 1, settings[_i], 1);
    for (int quota = 0; quota <= 8; quota += 2) {
        set_machine(16, quota, settings[_i]);
        sim.neighbours = 15 - quota;
        advance(2000);
        CHECK(width_for(sim.workers, request) == 4);
    }
}
END_TEST

START_TEST(width_is_never_more_than_the_count_or_the_callers_mask) {
    begin(16, 0, 1, "PLACE_THREADS=auto", 1);
    CHECK(width_for(sim.workers, (struct width_request){3, 16, .calls = 1}) == 3);
    CHECK(width_for(sim.workers, (struct width_request){32, 5, .calls = 1}) == 5);
    CHECK(width_for(sim.workers, (struct width_request){32, 16, .calls = 40}) == 1);
    sim.situation.openmp_binds = true;
    decide_for(sim.workers);
    CHECK(width_for(sim.workers, (struct width_request){32, 1, .calls = 1}) == 16);
    sim.situation.enabled = false;
    decide_for(sim.workers);
    CHECK(width_for(sim.workers, (struct width_request){32, 1, .calls = 9}) == 32);
}
END_TEST

void add_width_tests(TCase *tests) {
    tcase_add_loop_test(tests, workers_settle_fairly_and_the_last_busy_one_gets_everything, 0, 32);
    tcase_add_loop_test(tests, request_threads_divide_what_a_neighbour_leaves, 0, 6);
    tcase_add_loop_test(tests, repeatable_width_never_changes, 0, 3);
    tcase_add_test(tests, width_is_never_more_than_the_count_or_the_callers_mask);
}
