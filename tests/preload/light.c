/* A move must earn its place: engines that are lightly loaded, idle, or not alone. */
#include "tests/preload/harness.h"
#include "tests/preload/launch.h"

static struct actor *start_host(enum activity activity) {
    struct actor *host = actor_start(activity);
    host->each_turn = launch;
    return host;
}

CASE(nothing_moves_until_the_host_is_busy, ALL_AUTO) {
    struct actor *host = start_host(LIGHT), *helper = actor_start(LIGHT);
    EXPECT_KEEPS(helper->tid, BOTH, 600);
    EXPECT_KEEPS(host->tid, BOTH, 0);
    actor_set(host, BUSY);
    EVENTUALLY((mask_of(host->tid) ^ mask_of(helper->tid)) == BOTH);
    actor_set(host, ASLEEP);
    EXPECT_MASK(host->tid, BOTH);
    EXPECT_MASK(helper->tid, BOTH);
}

static void yield_to_everyone(void *unused) {
    EXPECT(!unused && !sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}));
}

CASE(pin_of_a_thread_that_gets_no_cpu_is_dropped, "PLACE_HOST_CPUS={A}") {
    pid_t rival = start_rival(B);
    struct actor *host = start_host(BUSY);
    EXPECT_MASK(host->tid, A);
    actor_do(host, yield_to_everyone, NULL);
    set_mask(rival, A);
    EXPECT_MASK(host->tid, BOTH);
}

CASE(one_of_many_sleepers_is_seen_when_it_wakes, AUX, .any_stderr = true) {
    struct actor *sleeper = NULL;
    for (int i = 0; i < 1500; i++)
        sleeper = actor_start(ASLEEP);
    set_mask(0, A);
    pass_time(1500);
    actor_set(sleeper, BUSY);
    EXPECT_ROLE(sleeper->tid, "heavy");
}
