/* Helpers that would suffer on the spare CPU. */
#include "tests/preload/harness.h"

CASE(burst_is_released_and_narrowed_later_each_time, AUX) {
    set_mask(0, A);
    struct actor *helper = actor_start(LIGHT);
    EXPECT_MASK(helper->tid, B);
    for (int release = 0; release < 2; release++) {
        actor_set(helper, BUSY);
        EXPECT_MASK(helper->tid, BOTH);
        EXPECT_ROLE(helper->tid, "heavy");
        actor_set(helper, LIGHT);
        EXPECT_KEEPS(helper->tid, BOTH, 1500 << release);
        EXPECT_MASK(helper->tid, B);
    }
}

CASE(group_that_waits_is_released, AUX, .any_stderr = true) {
    struct actor *group[6];
    set_mask(0, A);
    for (int i = 0; i < 6; i++)
        group[i] = actor_start(LIGHT);
    for (int i = 0; i < 6; i++)
        EXPECT_MASK(group[i]->tid, B);
    for (int i = 0; i < 6; i++)
        actor_set(group[i], BUSY);
    for (int i = 0; i < 6; i++)
        EXPECT_MASK(group[i]->tid, BOTH);
    EXPECT_KEEPS(group[0]->tid, BOTH, 2500);
}

CASE(mixed_site_is_judged_thread_by_thread, AUX) {
    struct actor *threads[4];
    set_mask(0, A);
    for (volatile int i = 0; i < 4; i++) {
        threads[i] = actor_start(i == 1 ? BUSY : LIGHT);
        EXPECT(i < 2 || threads[i]->first_mask == BOTH);
        EXPECT_MASK(threads[i]->tid, i == 1 ? BOTH : B);
        if (i == 1)
            EXPECT_ROLE(threads[i]->tid, "heavy");
    }
    EXPECT_KEEPS(threads[1]->tid, BOTH, 300);
}

static void compute(void *milliseconds) {
    spin_for(*(int *)milliseconds);
}

CASE(short_lived_site_turns_heavy_at_an_exit, AUX) {
    set_mask(0, A);
    int milliseconds = 0, bursts = 0;
    for (int turn = 0; bursts < 5; turn++) {
        struct actor *brief = actor_start(ASLEEP);
        EXPECT(turn < 2000 && (!bursts || brief->first_mask == BOTH));
        milliseconds = milliseconds || brief->first_mask == B ? 30 : 0;
        actor_do(brief, compute, &milliseconds);
        actor_end(brief);
        bursts += milliseconds > 0;
        pass_time(5);
    }
}

CASE(waiting_under_the_engines_mask_is_no_evidence, "PLACE_AUX_CPUS=off") {
    set_mask(0, A);
    struct actor *helper = actor_start(LIGHT);
    spin_for(700);
    EXPECT(!strcmp(role_of(helper->tid), "helper"));
    control("on");
    EXPECT_MASK(helper->tid, B);
}
