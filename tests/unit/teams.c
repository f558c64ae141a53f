/* Counts and waiting through decide(), for a process with several runtimes. */
#include "plan/threads/count.h"
#include "plan/threads/decide.h"
#include "plan/threads/reasons.h"
#include "tests/unit/unit.h"

#define WINDOW (100 * NS_PER_MS)
#define AUTO "PLACE_THREADS=auto PLACE_WAIT=auto"
#define QUOTA_OF_TWO "sys/fs/cgroup/cpu.max = 200000 100000"

static struct teams teams;
static struct decision decision;
static struct situation situation;

static void begin(const char *files, const char *environment) {
    const struct world *world = world_make(format("%s%s", world_cores(4, 2), files), environment);
    situation = (struct situation){&world->settings,        &world->machine, &world->plan,
                                   &world->machine.allowed, &teams,          .enabled = true};
}

static struct fitted_count fit(enum runtime_id id, int asked, struct avoided_counts avoided) {
    struct cpuset cpus = *situation.allowed;
    asked = asked ? asked : count_default(&situation, id, &cpus);
    return count_fit(&situation, &decision.teams, asked, avoided, &cpus);
}

/* Makes a pool with no width, as the placer would. */
static int start_avoiding(enum runtime_id id, int asked, struct avoided_counts avoided) {
    struct fitted_count fitted = fit(id, asked, avoided);
    struct team *team = &teams.of[id];
    *team = (struct team){true,
                          {LEVER_AT_START, runtime_table[id].levers.wait, LEVER_NONE},
                          fitted.unfitted,
                          fitted.count,
                          .limit = fitted.limit};
    decide(&decision, &situation, NULL);
    team->idling = decision.teams.lasting_idling;
    return team->count;
}

static int start(enum runtime_id id, int asked) {
    return start_avoiding(id, asked, NO_AVOIDED_COUNTS);
}

static bool spins(const struct decision *decided) {
    return !idling_is_sleep(decided->teams.idling);
}

/* Returns how often the waiting changed. */
static int pass(int windows, enum runtime_id busy, double wait) {
    int changes = 0;
    while (windows-- > 0) {
        bool before = spins(&decision);
        teams_observe_run(&teams, busy, WINDOW);
        teams_observe_load(&teams,
                           &(struct crowding_window){WINDOW, .run = 2, .wait = wait, .hosts = 1});
        decide(&decision, &situation, NULL);
        changes += spins(&decision) != before;
    }
    return changes;
}

START_TEST(each_default_is_only_ever_lowered) {
    begin("", AUTO);
    ck_assert_int_eq(start(RUNTIME_OPENBLAS, 0), 8);
    ck_assert_int_eq(start(RUNTIME_MKL, 0), 4);
    ck_assert_int_eq(start(RUNTIME_ONNX, 3), 3);
    ck_assert_int_eq(start(RUNTIME_ONNX, 30), 8);
    begin(QUOTA_OF_TWO, AUTO);
    ck_assert_int_eq(start(RUNTIME_OPENBLAS, 0), 2);
    ck_assert_int_eq(start(RUNTIME_ONNX, 1), 1);
    begin("sys/fs/cgroup/cpu.max = 50000 100000", AUTO);
    ck_assert_int_eq(start(RUNTIME_ONNX, 0), 1);
    ck_assert_int_eq(fit(RUNTIME_ONNX, 0, (struct avoided_counts){.first = 1}).count, 2);
    begin(QUOTA_OF_TWO, "PLACE_THREADS=off");
    ck_assert_int_eq(start(RUNTIME_OPENBLAS, 0), 8);

    begin(QUOTA_OF_TWO, AUTO);
    teams = (struct teams){0};
    ck_assert_int_eq(start_avoiding(RUNTIME_PYTORCH, 0, (struct avoided_counts){3, 2}), 4);
    ck_assert_int_eq(decision.teams.exceeded.threads, 4);
}
END_TEST

START_TEST(busiest_team_comes_first) {
    begin("", AUTO);
    start(RUNTIME_OPENBLAS, 0);
    start(RUNTIME_ONNX, 0);
    ck_assert_int_eq(decision.teams.busiest, RUNTIME_ONNX);
    pass(10, RUNTIME_OPENBLAS, 0);
    ck_assert_int_eq(decision.teams.busiest, RUNTIME_OPENBLAS);
    start(RUNTIME_GNU_OPENMP, 0);
    start(RUNTIME_PYTORCH, 0);
    pass(10, RUNTIME_GNU_OPENMP, 0);
    ck_assert_int_eq(decision.teams.busiest, RUNTIME_PYTORCH);
}
END_TEST

START_TEST(waiting_follows_a_neighbour_within_a_second) {
    begin("", AUTO);
    start(RUNTIME_GNU_OPENMP, 0);
    for (int visit = 0; visit < 20; visit++) {
        ck_assert_int_eq(pass(20, RUNTIME_GNU_OPENMP, 0.02), 0);
        ck_assert_int_eq(pass(3, RUNTIME_GNU_OPENMP, 1) + pass(1, RUNTIME_GNU_OPENMP, 0), 0);
        ck_assert_int_eq(pass(5, RUNTIME_GNU_OPENMP, 1), 1);
        ck_assert_int_eq(pass(30, RUNTIME_GNU_OPENMP, 1), 2); /* one try at spinning */
        ck_assert_str_eq(reasons_wait(&teams, &decision.teams, RUNTIME_GNU_OPENMP), "sleep");
        ck_assert_int_eq(pass(9, RUNTIME_GNU_OPENMP, 0), 1);
    }
}
END_TEST

START_TEST(waits_in_every_other_window_add_up) {
    begin("", AUTO);
    start(RUNTIME_GNU_OPENMP, 0);
    for (int window = 0; window < 14; window++)
        pass(1, RUNTIME_GNU_OPENMP, window % 2);
    ck_assert_int_eq(decision.teams.idling, IDLE_SLEEPS);
}
END_TEST

START_TEST(pause_changes_no_waiting) {
    begin("", AUTO);
    start(RUNTIME_GNU_OPENMP, 0);
    pass(5, RUNTIME_GNU_OPENMP, 1);
    for (int window = 0; window < 100; window++)
        teams_observe_load(&teams, &(struct crowding_window){WINDOW, .run = 0.01});
    ck_assert_int_eq(pass(1, RUNTIME_GNU_OPENMP, 0), 0);
}
END_TEST

START_TEST(contention_that_only_spinning_causes_is_seldom_tried) {
    int spinning = 0;
    begin("", AUTO);
    start(RUNTIME_GNU_OPENMP, 0);
    for (int window = 0; window < 1000; window++) {
        spinning += spins(&decision);
        pass(1, RUNTIME_GNU_OPENMP, spins(&decision));
    }
    ck_assert_int_lt(spinning, 100);
}
END_TEST

START_TEST(weak_neighbour_does_not_keep_a_team_asleep) {
    begin("", AUTO);
    start(RUNTIME_GNU_OPENMP, 0);
    ck_assert_int_eq(pass(50, RUNTIME_GNU_OPENMP, 0.22), 0);
    ck_assert_int_eq(pass(4, RUNTIME_GNU_OPENMP, 1), 1);
    for (int window = 0; window < 10; window++)
        pass(1, RUNTIME_GNU_OPENMP, spins(&decision) ? 0.22 : 0.8);
    ck_assert(spins(&decision));
}
END_TEST

START_TEST(brief_spin_gives_way_to_a_weak_neighbour) {
    begin("", AUTO);
    start(RUNTIME_ONNX, 0);
    ck_assert_int_eq(pass(5, RUNTIME_ONNX, 0.2), 1);
    ck_assert_int_eq(pass(100, RUNTIME_ONNX, 0.8), 0);
}
END_TEST

START_TEST(one_neighbour_counts_against_a_large_team) {
    for (int size = 2; size <= 16; size++) {
        struct contention waiting = {0};
        for (int window = 0; window < 4; window++)
            contention_observe(
                &waiting, &(struct crowding_window){WINDOW, .run = size - 0.5, .wait = 0.5}, false);
        ck_assert(waiting.sleeps);
    }
}
END_TEST

/* Up to 64 processes with a thread for each of up to 256 CPUs, which the scheduler shares evenly.
 * One of them stays busy for two minutes, while others start, idle and die. */
START_TEST(sibling_workers_settle) {
    static struct worker {
        struct teams teams;
        struct decision decision;
        int spun;
    } workers[64];
    uint64_t seed = (uint64_t)_i + 1;
    int cpus = 2 << _i % 8, count = _i < 8 ? 64 : 2 + draw(&seed, 63);
    const struct world *world = world_make(world_cores(cpus, 1), AUTO);
    situation = (struct situation){&world->settings, &world->machine, &world->plan,
                                   &world->machine.allowed, .enabled = true};
    for (int phase = 0; phase < 4; phase++) {
        int busy = phase % 2 ? 1 : 2 + draw(&seed, count - 1);
        for (struct worker *worker = workers; worker < workers + busy; worker++) {
            if (!phase || !worker->teams.of[RUNTIME_GNU_OPENMP].count ||
                (worker > workers && draw(&seed, 2)))
                *worker = (struct worker){.teams.of[RUNTIME_GNU_OPENMP] = {.count = cpus}};
            situation.teams = &worker->teams;
            worker->spun = 0;
            for (int window = 0; window < 300; window++) {
                double run = (double)cpus / busy, wait = cpus - run + draw(&seed, 100) / 1000.0;
                teams_observe_load(&worker->teams,
                                   &(struct crowding_window){WINDOW, .run = run, .wait = wait});
                decide(&worker->decision, &situation, NULL);
                worker->spun += spins(&worker->decision);
            }
            ck_assert_msg(busy > 1 ? worker->spun <= 20 : worker->spun >= 290,
                          "%d of %d on %d CPUs spun in %d windows", (int)(worker - workers), busy,
                          cpus, worker->spun);
        }
    }
}
END_TEST

/* A team of two on two CPUs, of which others use `others`. Returns the windows in which it spun. */
static int share(int windows, int engines, double run, double wait, double others) {
    int spun = 0;
    while (windows-- > 0) {
        teams_observe_run(&teams, decision.teams.busiest, WINDOW);
        teams_observe_load(&teams, &(struct crowding_window){
                                       WINDOW, .cpus = 2, .threads = 2, .run = run, .wait = wait,
                                       .hosts = (run + wait) / 2, .has_idle = true,
                                       .idle = 2 - run - others, .engines = engines});
        decide(&decision, &situation, NULL);
        spun += spins(&decision);
    }
    return spun;
}

START_TEST(sibling_engines_need_no_trial) {
    begin("", AUTO);
    start(RUNTIME_GNU_OPENMP, 0);
    share(3, 2, 0.3, 0.2, 0.3);
    ck_assert_int_eq(decision.teams.idling, IDLE_SPINS_BARELY);
    ck_assert_int_eq(share(3000, 2, 1, 1, 1), 0);
    ck_assert_int_eq(decision.teams.idling, IDLE_DEFERS);
    share(1, 1, 0.01, 0, 1);
    ck_assert_int_eq(decision.teams.idling, IDLE_SLEEPS);
}
END_TEST

START_TEST(full_cpus_are_no_calm) {
    begin("", AUTO);
    start(RUNTIME_ONNX, 0);
    pass(5, RUNTIME_ONNX, 1);
    ck_assert_int_eq(share(1000, 1, 1.1, 0.1, 0.9), 0);
    ck_assert_int_eq(share(100, 1, 0.05, 0, 1), 0);
}
END_TEST

START_TEST(light_load_after_a_peak_spins_briefly) {
    begin("", AUTO);
    start(RUNTIME_GNU_OPENMP, 0);
    share(100, 2, 1, 1, 1);
    share(10, 2, 0.05, 0, 0.05);
    ck_assert(!teams.contention.sleeps);
    ck_assert_int_eq(decision.teams.idling, IDLE_SPINS_BARELY);
    ck_assert_int_ge(share(30, 1, 0.05, 0, 0), 10);
    ck_assert_int_eq(decision.teams.idling, IDLE_SPINS_BRIEFLY);
    share(1, 1, 2, 0, 0);
    ck_assert_int_eq(decision.teams.idling, IDLE_SPINS);
    share(10, 1, 0.2, 0, 1);
    ck_assert_int_eq(decision.teams.idling, IDLE_SPINS);
}
END_TEST

START_TEST(brief_spin_stays_beside_a_sibling_with_little_work) {
    begin("", AUTO);
    start(RUNTIME_ONNX, 0);
    ck_assert_int_eq(share(30, 2, 0.05, 0, 0.05), 30);
}
END_TEST

START_TEST(worker_that_has_all_the_requests_spins_beside_idle_siblings) {
    begin("", AUTO);
    start(RUNTIME_GNU_OPENMP, 0);
    ck_assert_int_eq(share(10, 2, 1.9, 0.01, 0), 10);
}
END_TEST

START_TEST(two_busy_pools_sleep) {
    begin("", AUTO);
    start(RUNTIME_GNU_OPENMP, 0);
    start(RUNTIME_OPENBLAS, 0);
    for (int window = 0; window < 10; window++) {
        teams_observe_run(&teams, RUNTIME_OPENBLAS, WINDOW);
        pass(1, RUNTIME_GNU_OPENMP, 0);
    }
    ck_assert(decision.teams.beside_pool && decision.teams.idling == IDLE_SLEEPS);
    ck_assert_int_eq(pass(30, RUNTIME_GNU_OPENMP, 0), 1);
}
END_TEST

START_TEST(count_that_must_stay_above_the_quota_sleeps) {
    begin(QUOTA_OF_TWO, AUTO);
    start(RUNTIME_GNU_OPENMP, 0);
    ck_assert(spins(&decision));
    teams.of[RUNTIME_LLVM_OPENMP] = (struct team){.count = 8, .count_by_variable = true};
    pass(5, RUNTIME_LLVM_OPENMP, 0);
    ck_assert_int_eq(decision.teams.idling, IDLE_SPINS_BARELY);
    situation.enabled = false;
    pass(1, RUNTIME_LLVM_OPENMP, 1);
    ck_assert(spins(&decision));
}
END_TEST

START_TEST(light_load_that_fits_the_quota_spins_briefly) {
    begin("sys/fs/cgroup/cpu.max = 150000 100000", AUTO);
    ck_assert_int_eq(start(RUNTIME_GNU_OPENMP, 0), 2);
    ck_assert_int_eq(decision.teams.idling, IDLE_SPINS_BARELY);
    share(5, 1, 0.2, 0, 0);
    ck_assert_int_eq(decision.teams.idling, IDLE_SPINS_BRIEFLY);
    start(RUNTIME_OPENBLAS, 0);
    ck_assert_int_eq(teams.of[RUNTIME_OPENBLAS].idling, IDLE_SPINS_BARELY);
    ck_assert_int_eq(share(1, 1, 1.5, 0.5, 0), 0);
    ck_assert_int_eq(share(50, 1, 1.4, 0, 0), 0);
}
END_TEST

void add_team_tests(TCase *tests) {
    tcase_add_test(tests, each_default_is_only_ever_lowered);
    tcase_add_test(tests, busiest_team_comes_first);
    tcase_add_test(tests, waiting_follows_a_neighbour_within_a_second);
    tcase_add_test(tests, contention_that_only_spinning_causes_is_seldom_tried);
    tcase_add_test(tests, waits_in_every_other_window_add_up);
    tcase_add_test(tests, pause_changes_no_waiting);
    tcase_add_test(tests, weak_neighbour_does_not_keep_a_team_asleep);
    tcase_add_test(tests, brief_spin_gives_way_to_a_weak_neighbour);
    tcase_add_test(tests, one_neighbour_counts_against_a_large_team);
    tcase_add_loop_test(tests, sibling_workers_settle, 0, 20);
    tcase_add_test(tests, sibling_engines_need_no_trial);
    tcase_add_test(tests, full_cpus_are_no_calm);
    tcase_add_test(tests, light_load_after_a_peak_spins_briefly);
    tcase_add_test(tests, light_load_that_fits_the_quota_spins_briefly);
    tcase_add_test(tests, brief_spin_stays_beside_a_sibling_with_little_work);
    tcase_add_test(tests, worker_that_has_all_the_requests_spins_beside_idle_siblings);
    tcase_add_test(tests, two_busy_pools_sleep);
    tcase_add_test(tests, count_that_must_stay_above_the_quota_sleeps);
}
