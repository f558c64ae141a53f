/* The room that siblings' calls leave, on 16 CPUs. */
#include "plan/threads/siblings.h"
#include "plan/threads/teams.h"
#include "plan/threads/width.h"
#include "tests/unit/unit.h"

enum { CPUS = 16, OWN_SLOT = 20 };

static struct sibling_watch watch;
static struct sibling siblings[SIBLING_LIMIT];
static int64_t now;

static int room_after(int64_t microseconds) {
    now += microseconds * 1000;
    return siblings_observe(&watch, siblings, OWN_SLOT, CPUS, now);
}

static void begin(void) {
    watch = (struct sibling_watch){0};
    for (int i = 0; i < SIBLING_LIMIT; i++)
        siblings[i] = (struct sibling){.demand = CPUS};
    ck_assert(room_after(1000000) == CPUS);
}

START_TEST(calls_that_overlap_share_the_cpus_for_a_while) {
    begin();
    siblings[3].calls++;
    ck_assert(room_after(200) == 8);
    siblings[7].calls += 2; /* between two calls of a request */
    siblings[31].calls++;
    ck_assert(room_after(200) == 4);
    siblings[3].calls++;
    siblings[31].calls++;
    ck_assert(room_after(50000) == 4);
    ck_assert(room_after(60000) == CPUS);
}
END_TEST

START_TEST(sibling_that_wants_little_leaves_the_rest) {
    begin();
    siblings[0] = (struct sibling){1, 1};
    siblings[1] = (struct sibling){1, 2};
    ck_assert(room_after(200) == 13);
}
END_TEST

START_TEST(shares_add_up_to_the_cpus) {
    static const struct sibling all[SIBLING_LIMIT] = {{1, 99}, {1, 3}, {1, 1}, {1, 99}, {1, 99}};
    int used = 0;
    for (int slot = 0; slot < 5; slot++) {
        int room = siblings_observe(&(struct sibling_watch){0}, all, slot, _i, 1);
        used += room < all[slot].demand ? room : all[slot].demand;
    }
    ck_assert_int_eq(used, _i);
}
END_TEST

START_TEST(calls_that_mostly_wait_are_not_shown) {
    static struct teams teams;
    teams = (struct teams){0};
    bool waits = _i;
    for (int sweep = 0; sweep < 50; sweep++)
        teams_observe_load(&teams, &(struct crowding_window){.span = 100 * NS_PER_MS,
                                                             .hosts = 0.5,
                                                             .in_call = waits || sweep % 2});
    ck_assert((teams.idle_in_calls > 0.25) == waits);
}
END_TEST

START_TEST(first_call_after_a_freeze_is_not_taken_for_a_wait) {
    static struct teams teams;
    for (int freeze = 0; freeze < 3; freeze++)
        teams_observe_load(&teams,
                           &(struct crowding_window){.span = 5000 * NS_PER_MS, .in_call = true});
    ck_assert(teams.idle_in_calls < 0.25);
}
END_TEST

START_TEST(one_client_that_visits_the_workers_in_turn_gets_every_cpu) {
    begin();
    for (int request = 0; request < 20; request++) {
        siblings[request % 3].calls += 80;
        ck_assert(room_after(3000) == CPUS && room_after(200) == CPUS);
    }
}
END_TEST

START_TEST(sibling_that_dies_in_a_call_is_forgotten) {
    begin();
    siblings[0].calls++;
    for (int look = 0; look < 25; look++)
        room_after(10000);
    ck_assert(room_after(10000) == CPUS);
}
END_TEST

START_TEST(nonsense_on_the_board_gives_a_width_in_range) {
    begin();
    uint64_t seed = (uint64_t)_i + 1;
    for (int look = 0; look < 2000; look++) {
        seed = seed * UINT64_C(6364136223846793005) + 1;
        siblings[seed >> 59] = (struct sibling){(uint32_t)(seed >> 27), (int)(seed >> 13)};
        int room = room_after((int64_t)(seed >> 20 & 0x3fff));
        ck_assert(room >= 1 && room <= CPUS);
    }
}
END_TEST

START_TEST(room_narrows_only_calls_that_follow_the_load) {
    struct width_limits limits = {12, CPUS, CPUS, true, true};
    ck_assert(width_of_call(limits, (struct width_request){32, .calls = 2, .room = 8}).threads ==
              4);
    ck_assert(width_of_call(limits, (struct width_request){32, .calls = 1, .room = 14}).threads ==
              12);
    ck_assert(width_of_call(limits, (struct width_request){32, 10, 1, .room = 8}).threads == 10);
    struct width_request repeatable = {32, .calls = 1, .room = 8, .repeatable = true};
    ck_assert(width_of_call(limits, repeatable).threads == CPUS);
    limits.follows_load = false;
    ck_assert(width_of_call(limits, (struct width_request){32, .calls = 1, .room = 8}).threads ==
              CPUS);
}
END_TEST

void add_sibling_tests(TCase *tests) {
    tcase_add_test(tests, calls_that_overlap_share_the_cpus_for_a_while);
    tcase_add_test(tests, sibling_that_wants_little_leaves_the_rest);
    tcase_add_loop_test(tests, shares_add_up_to_the_cpus, 5, 40);
    tcase_add_loop_test(tests, calls_that_mostly_wait_are_not_shown, 0, 2);
    tcase_add_test(tests, first_call_after_a_freeze_is_not_taken_for_a_wait);
    tcase_add_test(tests, one_client_that_visits_the_workers_in_turn_gets_every_cpu);
    tcase_add_test(tests, sibling_that_dies_in_a_call_is_forgotten);
    tcase_add_loop_test(tests, nonsense_on_the_board_gives_a_width_in_range, 0, 4);
    tcase_add_test(tests, room_narrows_only_calls_that_follow_the_load);
}
