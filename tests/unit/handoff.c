/* Whether a site's threads start on their creator's CPU, over simulated births. */
#include "plan/handoff.h"
#include "plan/clock.h"
#include "tests/unit/unit.h"

/* Microseconds from a birth to the next, when the thread was placed and when it stayed. */
struct loop {
    int placed, stayed;
    int jitter;
    int burst;   /* births between two long pauses; 0 if there are none */
    bool piles;  /* a thread that stayed is still there at the next birth */
    bool spins;  /* the creator never sleeps */
    bool shared; /* two creators take turns */
};

static struct handoff site;
static int64_t now;

/* The percentage of 20,000 threads that stay. */
static double share_that_stays(struct loop loop) {
    uint64_t seed = 1;
    int stayers = 0, live = 1;
    for (int i = 1; i <= 20000; i++) {
        long sleeps = handoff_needs_sleeps(&site) && !loop.spins ? i : 0;
        bool stays = handoff_observe(
            &site, (struct handoff_birth){now, 1 + (loop.shared && i % 2), live, sleeps});
        now += 1000LL * ((stays ? loop.stayed : loop.placed) + draw(&seed, 1 + loop.jitter));
        now += (loop.burst && i % loop.burst == 0) || !draw(&seed, 300) ? 3 * NS_PER_MS : 0;
        live = 1 + (stays && loop.piles);
        stayers += stays;
    }
    return stayers / 200.0;
}

static const struct loop awaited = {.placed = 35, .stayed = 15, .jitter = 10};
static const struct loop parallel = {.placed = 120, .stayed = 215, .jitter = 50};

START_TEST(awaited_threads_stay) {
    ck_assert(share_that_stays(awaited) > 96);
    ck_assert(share_that_stays((struct loop){.placed = 35, .stayed = 15, .burst = 24}) > 90);
}
END_TEST

START_TEST(others_are_placed) {
    const struct loop loops[] = {parallel,
                                 {.placed = 100, .stayed = 100, .jitter = 40},
                                 {.placed = 620, .stayed = 600},
                                 {.placed = 35, .stayed = 10, .piles = true},
                                 {.placed = 35, .stayed = 15, .shared = true}};
    ck_assert(share_that_stays(loops[_i]) < 1);
}
END_TEST

START_TEST(spinning_creator_is_never_tried) {
    ck_assert(share_that_stays((struct loop){.placed = 35, .stayed = 15, .spins = true}) == 0);
}
END_TEST

START_TEST(thread_that_is_held_up_ends_its_trial) {
    ck_assert(share_that_stays((struct loop){.placed = 100, .stayed = 3000}) <= 0.05);
}
END_TEST

START_TEST(change_of_work_is_followed) {
    ck_assert(share_that_stays(awaited) > 96);
    ck_assert(share_that_stays(parallel) < 1);
    share_that_stays(awaited);
    ck_assert(share_that_stays(awaited) > 96);
}
END_TEST

/* Staying is now the slower way, and yet beats the time that placing once took. */
START_TEST(old_timing_does_not_last) {
    ck_assert(share_that_stays((struct loop){.placed = 400, .stayed = 365}) > 90);
    ck_assert(share_that_stays((struct loop){.placed = 180, .stayed = 320}) < 5);
}
END_TEST

void add_handoff_tests(TCase *tests) {
    tcase_add_test(tests, awaited_threads_stay);
    tcase_add_loop_test(tests, others_are_placed, 0, 5);
    tcase_add_test(tests, spinning_creator_is_never_tried);
    tcase_add_test(tests, thread_that_is_held_up_ends_its_trial);
    tcase_add_test(tests, old_timing_does_not_last);
    tcase_add_test(tests, change_of_work_is_followed);
}
