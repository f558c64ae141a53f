#include "shim/ctl/measure/stats.h"
#include "tests/unit/unit.h"

#include <math.h>

START_TEST(t_matches_the_tables) {
    ck_assert_double_eq_tol(stats_t(0.95, 1), 12.706, 0.001);
    ck_assert_double_eq_tol(stats_t(0.95, 2), 4.303, 0.001);
    ck_assert_double_eq_tol(stats_t(0.99, 5), 4.032, 0.001);
    ck_assert_double_eq_tol(stats_t(0.95, 30), 2.042, 0.001);
}
END_TEST

/* Bell-shaped, with an occasional run that is much slower. */
static double noise(uint64_t *seed, double spread) {
    double sum = 0;
    for (int i = 0; i < 12; i++)
        sum += draw(seed, 1001) / 1000.0 - 0.5;
    return exp(spread * (sum - (draw(seed, 20) ? 0 : 4)));
}

static double share_of_claims(int rounds, int metrics, double gain, double spread) {
    enum { TRIALS = 2000 };
    double figures[30][ARM_COUNT];
    uint64_t seed = (uint64_t)rounds;
    int claims = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        bool claimed = false;
        for (int metric = 0; metric < metrics; metric++) {
            for (int round = 0; round < rounds; round++)
                for (int arm = 0; arm < ARM_COUNT; arm++)
                    figures[round][arm] =
                        (100 + 3 * round) * noise(&seed, spread) * (arm == ARM_ON ? gain : 1);
            claimed |= stats_compare(figures, rounds, false, metrics).verdict != VERDICT_NONE;
        }
        claims += claimed;
    }
    return (double)claims / TRIALS;
}

static const int round_counts[] = {2, 3, 5, 9, 30};

START_TEST(no_effect_is_claimed_at_most_one_time_in_twenty) {
    ck_assert_double_le(share_of_claims(round_counts[_i], 1, 1, 0.08), 0.05);
    ck_assert_double_le(share_of_claims(round_counts[_i], 3, 1, 0.08), 0.05);
}
END_TEST

START_TEST(a_tenth_is_found) {
    ck_assert_double_ge(share_of_claims(9, 1, 1.1, 0.02), 0.95);
}
END_TEST

START_TEST(direction_and_the_one_percent_floor) {
    double tiny[2][ARM_COUNT] = {{100.5, 100, 100}, {100.5, 100, 100}},
           large[2][ARM_COUNT] = {{50, 100, 100}, {50, 100, 100}};
    ck_assert(stats_compare(tiny, 2, false, 1).verdict == VERDICT_NONE);
    ck_assert(stats_compare(large, 2, false, 1).verdict == VERDICT_SLOWER);
    ck_assert_double_eq_tol(stats_compare(large, 2, true, 1).ratio, 2, 1e-9);
}
END_TEST

void add_stats_tests(TCase *tests) {
    tcase_add_test(tests, t_matches_the_tables);
    tcase_add_loop_test(tests, no_effect_is_claimed_at_most_one_time_in_twenty, 0,
                        COUNT_OF(round_counts));
    tcase_add_test(tests, a_tenth_is_found);
    tcase_add_test(tests, direction_and_the_one_percent_floor);
}
