/* Team sizes over simulated time. The simulated scheduler shares the CPUs evenly among all runnable
 * threads, and each engine samples at its own moments, with noise. */
#include "plan/threads/crowding.h"
#include "plan/threads/team_limit.h"
#include "tests/unit/unit.h"

#include <math.h>

enum { TICK_MS = 5, ENGINE_LIMIT = 8 };

static struct simulation {
    uint64_t seed;
    int cpus, neighbours, niced, count, now;
    bool invisible; /* the engines cannot count each other, as in separate containers */
    double quota;   /* of each engine, in CPUs; 0 for none */
    int duty;       /* percent of each 200 ms for which the engines compute */
    struct engine {
        struct crowding crowding;
        int asked, size, step_ms, changes, changed_at, sampled_at, next_sample;
        double run, wait, hosts, idle, niced;
    } engines[ENGINE_LIMIT];
} sim;

static void begin(int cpus, uint64_t seed) {
    sim = (struct simulation){.seed = seed, .cpus = cpus, .duty = 100};
}

static struct engine *add_engine(int asked) {
    struct engine *engine = &sim.engines[sim.count++];
    *engine = (struct engine){.crowding.seed = sim.seed * 977 + (uint64_t)sim.count,
                              .asked = asked,
                              .size = asked,
                              .step_ms = TICK_MS * (1 + draw(&sim.seed, 6)),
                              .sampled_at = sim.now,
                              .next_sample = sim.now + 50 + draw(&sim.seed, 50)};
    return engine;
}

static void sample(struct engine *engine) {
    int span = sim.now - engine->sampled_at;
    double noise = (draw(&sim.seed, 201) - 100) / 1000.0;
    struct crowding_window window = {.span = span * NS_PER_MS,
                                     .cpus = sim.cpus,
                                     .threads = engine->size,
                                     .run = engine->run / span,
                                     .wait = engine->wait / span + fabs(noise),
                                     .hosts = engine->hosts / span,
                                     .has_idle = true,
                                     .idle = fmax(0, engine->idle / span + noise - 0.05),
                                     .niced = engine->niced / span,
                                     .engines = sim.invisible ? 1 : sim.count,
                                     .rank = sim.invisible ? 0 : (int)(engine - sim.engines)};
    crowding_observe(&engine->crowding, &window);
    engine->run = engine->wait = engine->hosts = engine->idle = engine->niced = 0;
    engine->sampled_at = sim.now;
    engine->next_sample = sim.now + (crowding_is_urgent(&engine->crowding) ? 45 : 100);
}

/* An engine takes a new size only when it begins a step, such as a token. */
static void resize(struct engine *engine) {
    int size = engine->asked, budget = engine->crowding.budget;
    int quota = plan_quota_threads((int64_t)(sim.quota * 1000), (struct replica){0, 0});
    size = sim.quota && quota < size ? quota : size;
    size = budget && budget < size ? budget : size;
    if (size != engine->size) {
        engine->size = size;
        engine->changes++;
        engine->changed_at = sim.now;
    }
}

static int total_threads(void) {
    int total = 0;
    for (int i = 0; i < sim.count; i++)
        total += sim.engines[i].size;
    return total;
}

static void tick(void) {
    bool computing = sim.now % 200 < sim.duty * 2;
    double demand = sim.neighbours + (computing ? total_threads() : 0);
    double share = demand > sim.cpus ? sim.cpus / demand : 1, used = sim.neighbours * share;
    for (struct engine *it = sim.engines; computing && it < sim.engines + sim.count; it++) {
        double run = fmin(it->size * share, sim.quota ? sim.quota : sim.cpus);
        it->run += TICK_MS * run;
        it->wait += TICK_MS * (it->size - run);
        it->hosts += TICK_MS;
        used += run;
    }
    sim.now += TICK_MS;
    for (struct engine *it = sim.engines; it < sim.engines + sim.count; it++) {
        it->niced += TICK_MS * fmin(sim.niced, sim.cpus - used);
        it->idle += TICK_MS * fmax(0, sim.cpus - used - sim.niced);
        if (sim.now >= it->next_sample)
            sample(it);
        if (sim.now % it->step_ms == 0)
            resize(it);
    }
}

/* Returns how often any size changed. */
static int advance(int milliseconds) {
    int changes = 0;
    for (int i = 0; i < sim.count; i++)
        sim.engines[i].changes = 0;
    for (int end = sim.now + milliseconds; sim.now < end;)
        tick();
    for (int i = 0; i < sim.count; i++)
        changes += sim.engines[i].changes;
    return changes;
}

static const int machines[] = {2, 4, 8, 16, 64, 256};
#define each_machine(cpus, seed)                                                                   \
    for (int(seed) = 0, (cpus) = machines[0]; (seed) < 120;                                        \
         (cpus) = machines[++(seed) % COUNT_OF(machines)])
#define CHECK(condition)                                                                           \
    ck_assert_msg(condition, "%s: seed %d, %d CPUs, %d neighbours, %d engines, sizes %d %d %d",    \
                  #condition, seed, sim.cpus, sim.neighbours, sim.count, sim.engines[0].size,      \
                  sim.engines[1].size, sim.engines[2].size)

START_TEST(one_engine_follows_its_neighbours) {
    each_machine (cpus, seed) {
        begin(cpus, (uint64_t)seed);
        struct engine *engine = add_engine(cpus);
        CHECK(!advance(1000 + TICK_MS * seed));
        sim.neighbours = cpus == 64 && seed < 60 ? 60 : 1 + draw(&sim.seed, cpus - 1);
        int left = cpus - sim.neighbours;
        advance(500);
        CHECK(engine->size <= left && engine->size >= left * 3 / 4 - cpus / 16);
        advance(3000);
        CHECK(engine->size == left);
        CHECK(!advance(20000));
        sim.neighbours = 0;
        advance(1000);
        CHECK(engine->size == cpus);
    }
}
END_TEST

START_TEST(bursts_pauses_and_throttling_are_not_crowding) {
    each_machine (cpus, seed) {
        begin(cpus, (uint64_t)seed);
        add_engine(cpus);
        for (int burst = 0; burst < 10; burst++) {
            sim.neighbours = 1 + draw(&sim.seed, cpus);
            CHECK(!advance(100));
            sim.neighbours = 0;
            CHECK(!advance(600 + TICK_MS * draw(&sim.seed, 100)));
        }
        /* The neighbour is a client, which works while the engine waits for its next request. */
        sim.duty = 50;
        for (int i = 0; i < 1000; i++) {
            sim.neighbours = sim.now % 200 >= 100;
            CHECK(!advance(TICK_MS));
        }
        begin(cpus, (uint64_t)seed);
        sim.quota = 1.5;
        add_engine(2);
        CHECK(!advance(5000));
    }
}
END_TEST

START_TEST(niced_programs_do_not_keep_a_team_small) {
    each_machine (cpus, seed) {
        begin(cpus, (uint64_t)seed);
        struct engine *engine = add_engine(cpus);
        sim.neighbours = sim.niced = cpus;
        advance(2000);
        CHECK(engine->size == 1);
        sim.neighbours = 0;
        advance(2000);
        CHECK(engine->size == cpus);
    }
}
END_TEST

static void check_split(int seed, double least_part) {
    int available = sim.cpus - sim.neighbours, fair = available / sim.count;
    CHECK(total_threads() == (available > sim.count ? available : sim.count));
    for (int i = 0; i < sim.count; i++)
        CHECK(sim.engines[i].size >= (int)(fair * least_part));
    CHECK(!advance(20000));
}

START_TEST(engines_that_arrive_in_turn_split_evenly) {
    each_machine (cpus, seed) {
        begin(cpus, (uint64_t)seed);
        add_engine(cpus);
        while (sim.count < ENGINE_LIMIT) {
            add_engine(cpus);
            advance(1000);
            CHECK(total_threads() <= (cpus > sim.count ? cpus : sim.count));
            advance(7000);
            check_split(seed, 0.75);
        }
    }
}
END_TEST

START_TEST(engines_share_what_neighbours_leave) {
    each_machine (cpus, seed) {
        begin(cpus, (uint64_t)seed);
        sim.neighbours = draw(&sim.seed, cpus / 2);
        for (int count = 2 + seed % 7; count > 0; count--)
            add_engine(cpus);
        advance(10000);
        check_split(seed, 0.5);
    }
}
END_TEST

START_TEST(engines_that_cannot_see_each_other_settle) {
    each_machine (cpus, seed) {
        begin(cpus, (uint64_t)seed);
        sim.invisible = true;
        for (int count = 2 + seed % 7; count > 0; count--)
            add_engine(cpus);
        advance(15000);
        check_split(seed, 0.5);
    }
}
END_TEST

START_TEST(small_engine_leaves_the_rest_to_a_large_one) {
    each_machine (cpus, seed) {
        begin(cpus * 4, (uint64_t)seed);
        struct engine *small = add_engine(2), *large = add_engine(cpus * 4);
        advance(3000);
        CHECK(small->size == 2 && large->size == cpus * 4 - 2);
    }
}
END_TEST

START_TEST(quotas_round_to_the_faster_count) {
    static const int quotas[][2] = {{100, 1},  {1000, 1}, {1200, 1}, {1500, 2}, {1900, 2},
                                    {2000, 2}, {2500, 3}, {7650, 7}, {7900, 8}, {63900, 63}};
    for (size_t i = 0; i < COUNT_OF(quotas); i++)
        ck_assert_int_eq(plan_quota_threads(quotas[i][0], (struct replica){0, 0}), quotas[i][1]);
    ck_assert_int_eq(plan_quota_threads(7000, (struct replica){0, 2}), 3);
}
END_TEST

static const char *limit_for(const char *files, const char *environment) {
    static char buffer[100];
    const struct world *world = world_make(format("%s%s", world_cores(8, 1), files), environment);
    struct cpuset cpus = world->machine.allowed;
    struct team_limit limit =
        team_limit_find(&cpus, &world->machine, &world->plan, &world->settings);
    struct text why = TEXT(buffer);
    team_limit_explain(&why, limit);
    return format("%d %s", limit.threads, buffer);
}

START_TEST(lowest_limit_names_its_cause) {
    ck_assert_str_eq(limit_for("proc/self/status = Cpus_allowed_list: 3", ""),
                     "1 on a mask of 1 CPU");
    ck_assert_str_eq(limit_for("", "PLACE_REPLICA=1/2"), "4 on a replica's share of 4 CPUs");
    ck_assert_str_eq(limit_for("sys/fs/cgroup/cpu.max = 250000 100000", ""),
                     "3 under a quota of 2.5 CPUs");
    ck_assert_str_eq(
        limit_for("sys/devices/cpu_core/cpus = 0-5\nsys/devices/cpu_lowpower/cpus = 6-7", ""),
        "6 on 6 CPUs, not counting low-power cores");
}
END_TEST

void add_crowding_tests(TCase *tests) {
    tcase_add_test(tests, one_engine_follows_its_neighbours);
    tcase_add_test(tests, bursts_pauses_and_throttling_are_not_crowding);
    tcase_add_test(tests, niced_programs_do_not_keep_a_team_small);
    tcase_add_test(tests, engines_that_arrive_in_turn_split_evenly);
    tcase_add_test(tests, engines_share_what_neighbours_leave);
    tcase_add_test(tests, engines_that_cannot_see_each_other_settle);
    tcase_add_test(tests, small_engine_leaves_the_rest_to_a_large_one);
    tcase_add_test(tests, quotas_round_to_the_faster_count);
    tcase_add_test(tests, lowest_limit_names_its_cause);
}
