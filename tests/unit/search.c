/* tune's search, on seeded speed curves with 2% of noise. */
#include "shim/ctl/measure/search.h"
#include "tests/unit/unit.h"

#include <math.h>

enum { SEEDS = 400, GRID_ROUNDS = 9 };

static struct search_space space;
static uint64_t seed;
static int peak, runs;

/* It rises with the count, and falls past the peak. The engine asks for all CPUs. */
static double true_speed(const struct candidate *candidate) {
    double threads = candidate && candidate->threads ? candidate->threads : space.most_threads;
    return !peak ? 1 : threads <= peak ? pow(threads / peak, 0.8) : pow(peak / threads, 0.7);
}

static double run_made_up(const struct candidate *candidate, enum stage stage) {
    double noise = 0;
    (void)stage;
    for (int i = 0; i < 12; i++)
        noise += draw(&seed, 1001) / 1000.0 - 0.5;
    runs++;
    return true_speed(candidate) * exp(0.02 * noise);
}

static struct search *tune(int cpus, int number) {
    static struct search search;
    space.most_threads = space.room[LAYOUT_UNPINNED] = cpus;
    space.advised_threads = cpus - 1;
    seed = (uint64_t)number;
    search = (struct search){.space = &space, .run = run_made_up};
    search_find(&search);
    search_confirm(&search);
    return &search;
}

START_TEST(peak_is_found_in_a_third_of_a_grid) {
    static const int curves[][2] = {{10, 16}, {4, 8}, {60, 96}};
    int cpus = curves[_i][1], near = 0, confirmed = 0;
    peak = curves[_i][0];
    for (int number = 0; number < SEEDS; number++) {
        const struct search *search = tune(cpus, number);
        near += true_speed(&search->best) >= 0.97;
        confirmed += search->result.verdict == VERDICT_FASTER;
    }
    ck_assert_int_ge(near, SEEDS * 95 / 100);
    ck_assert_int_eq(confirmed, SEEDS);
    /* The grid has every count, with pins and without, in as many rounds as ab's. */
    ck_assert_int_lt(runs / SEEDS, cpus * 2 * GRID_ROUNDS / 3);
}
END_TEST

START_TEST(luck_is_no_gain) {
    int claims = 0, fixed = 0;
    for (int number = 0; number < SEEDS; number++) {
        const struct search *search = tune(16, number);
        claims += search->result.verdict == VERDICT_FASTER;
        fixed += search->best.threads || search->best.layout;
    }
    ck_assert_int_eq(fixed, 0);
    ck_assert_int_le(claims, SEEDS / 20);
    ck_assert_int_lt(runs / SEEDS, 16 * 2 * GRID_ROUNDS / 3);
}
END_TEST

void add_search_tests(TCase *tests) {
    tcase_add_loop_test(tests, peak_is_found_in_a_third_of_a_grid, 0, 3);
    tcase_add_test(tests, luck_is_no_gain);
}
