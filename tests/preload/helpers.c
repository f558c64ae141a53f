/* Where helpers go, and what the engine's own masks mean. */
#include "tests/preload/harness.h"

#include <signal.h>
#include <sys/wait.h>
#include <threads.h>

static void check_helper_leaves(mask_t host, mask_t spare) {
    set_mask(0, host);
    struct actor *helper = actor_start(LIGHT);
    EXPECT(helper->first_mask == BOTH);
    EXPECT_MASK(helper->tid, spare);
    EXPECT_KEEPS(getpid(), host, 0);
    EXPECT_MASK(await_library_thread(), spare);
}

CASE(host_on_the_first_cpu, AUX) {
    check_helper_leaves(A, B);
}

CASE(host_on_the_second_cpu, AUX) {
    check_helper_leaves(B, A);
}

CASE(list_loses_the_hosts_cpu, "PLACE_AUX_CPUS={A},{B},\r") {
    check_helper_leaves(B, A);
}

static void be_host(void *helper) {
    set_mask(0, B);
    *(struct actor **)helper = actor_start(LIGHT);
}

CASE(host_off_the_main_thread, AUX) {
    struct actor *host = actor_start(BUSY), *helper;
    actor_do(host, be_host, &helper);
    EXPECT_MASK(helper->tid, A);
    EXPECT_KEEPS(host->tid, B, 0);
    EXPECT_ROLE(host->tid, "host");
}

CASE(spare_follows_the_host, AUX) {
    set_mask(0, A);
    struct actor *helper = actor_start(LIGHT);
    EXPECT_MASK(helper->tid, B);
    set_mask(0, B);
    EXPECT_MASK(helper->tid, A);
}

CASE(light_site_is_placed_before_it_runs, AUX) {
    set_mask(0, A);
    for (volatile int i = 0; i < 2; i++) {
        struct actor *helper = actor_start(LIGHT);
        EXPECT(helper->first_mask == (i ? B : BOTH));
        EXPECT_MASK(helper->tid, B);
        pass_time(250);
    }
}

static bool brief_thread_starts_on(mask_t mask) {
    struct actor *brief = actor_start(ASLEEP);
    mask_t first = brief->first_mask;
    actor_end(brief);
    return first == mask;
}

CASE(short_lived_threads_are_placed_by_site, AUX) {
    set_mask(0, A);
    EVENTUALLY(brief_thread_starts_on(B));
}

CASE(sleeper_is_widened_and_not_narrowed, AUX) {
    set_mask(0, A);
    struct actor *sleeper = actor_start(ASLEEP);
    EXPECT_KEEPS(sleeper->tid, BOTH, 700);
}

static _Atomic pid_t unseen;

static int be_unseen(void *unused) {
    for (unseen = own_tid();;)
        work_sleep(20000);
    return unused != NULL;
}

static void on_timer(union sigval value) {
    be_unseen(value.sival_ptr);
}

CASE(sweep_finds_thrd_create, AUX) {
    thrd_t thread;
    set_mask(0, A);
    EXPECT(thrd_create(&thread, be_unseen, NULL) == thrd_success);
    EVENTUALLY(unseen);
    EXPECT_MASK(unseen, B);
    control("off");
    EXPECT_KEEPS(unseen, A, 0);
}

CASE(sweep_finds_sigev_thread, AUX) {
    timer_t timer;
    set_mask(0, B);
    EXPECT(!timer_create(
        CLOCK_MONOTONIC,
        &(struct sigevent){.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer},
        &timer));
    EXPECT(!timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000}, NULL));
    EVENTUALLY(unseen);
    EXPECT_MASK(unseen, A);
}

CASE(no_engine_no_move, ALL_AUTO " PLACE_LOG=info") {
    struct actor *helper = actor_start(LIGHT);
    actor_start(LIGHT);
    EXPECT_KEEPS(helper->tid, BOTH, 700);
    EXPECT_KEEPS(getpid(), BOTH, 0);
}

CASE(no_spare_cpu_is_said_once, AUX, .says = "no spare CPU") {
    struct actor *worker = actor_start(LIGHT);
    actor_pin(worker, B);
    set_mask(0, A);
    struct actor *helper = actor_start(LIGHT);
    await_warning();
    EXPECT_KEEPS(helper->tid, BOTH, 500);
    EXPECT_ROLE(worker->tid, "worker");
    actor_end(worker);
    EXPECT_MASK(helper->tid, B);
}

CASE(creators_pin_is_kept, AUX, .any_stderr = true) {
    set_mask(0, A);
    cpu_set_t set = to_cpu_set(A);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof set, &set);
    struct actor *by_attribute = actor_start_with(LIGHT, &attributes),
                 *by_call = actor_start(LIGHT);
    EXPECT(by_attribute->first_mask == A);
    EXPECT(!pthread_setaffinity_np(by_call->handle, sizeof set, &set));
    EXPECT_KEEPS(by_call->tid, A, 600);
    EXPECT_KEEPS(by_attribute->tid, A, 0);
}

CASE(all_cpus_is_no_choice, AUX) {
    set_mask(0, A);
    struct actor *helper = actor_start(LIGHT);
    actor_pin(helper, BOTH);
    EXPECT_MASK(helper->tid, B);
}

CASE(passing_pins_make_no_engine, ALL_AUTO) {
    struct actor *helper = actor_start(LIGHT);
    set_mask(0, A);
    set_mask(0, B);
    set_mask(0, BOTH);
    EXPECT_KEEPS(helper->tid, BOTH, 600);
    EXPECT_KEEPS(getpid(), BOTH, 0);
}

CASE(taskset_is_followed, AUX, .any_stderr = true) {
    set_mask(0, A);
    struct actor *helper = actor_start(LIGHT);
    EXPECT_MASK(helper->tid, B);
    set_mask_from_outside(getpid(), B);
    EXPECT_MASK(await_library_thread(), B);
    EXPECT_KEEPS(helper->tid, B, 500);
    set_mask_from_outside(getpid(), A);
    EXPECT_MASK(helper->tid, A);
    EXPECT_MASK(await_library_thread(), A);
    EXPECT(actor_start(LIGHT)->first_mask == A);
    set_mask_from_outside(getpid(), BOTH);
    EVENTUALLY(mask_of(helper->tid) == A || mask_of(helper->tid) == B);
    EXPECT_KEEPS(getpid(), BOTH, 300);
}

CASE(outside_pin_of_a_helper_is_kept, AUX) {
    set_mask(0, A);
    struct actor *helper = actor_start(LIGHT);
    EXPECT_MASK(helper->tid, B);
    set_mask_from_outside(helper->tid, A);
    EXPECT_KEEPS(helper->tid, A, 600);
}

CASE(switch_gives_masks_back, "PLACE_AUX_CPUS=off") {
    set_mask(0, A);
    struct actor *before = actor_start(LIGHT);
    EXPECT_KEEPS(before->tid, A, 500);
    control("on");
    EXPECT_MASK(before->tid, B);
    struct actor *between = actor_start(LIGHT);
    control("off");
    EXPECT_KEEPS(before->tid, A, 0);
    EXPECT_KEEPS(between->tid, A, 300);
    control("on");
    EXPECT_KEEPS(before->tid, B, 0);
}

CASE(engine_that_widens_itself_stays_wide, ALL_AUTO, .any_stderr = true) {
    int status;
    if (is_emulated())
        skip("qemu-user cannot start a thread in a forked child");
    set_mask(0, A);
    if (!fork()) {
        set_mask(0, BOTH);
        struct actor *worker = actor_start(BUSY);
        for (int i = 0; i < 10; i++) {
            spin_for(100);
            EXPECT_KEEPS(worker->tid, BOTH, 0);
        }
        _exit(0);
    }
    EXPECT(wait(&status) > 0 && !status);
}

CASE(outside_pin_of_main_crowds_no_busy_thread, AUX " PLACE_PROCESS=*", .any_stderr = true) {
    struct actor *busy = actor_start(BUSY);
    set_mask_from_outside(getpid(), A);
    EXPECT_KEEPS(busy->tid, BOTH, 700);
}

static void start_unseen(void *thread) {
    EXPECT(thrd_create(thread, be_unseen, NULL) == thrd_success);
}

CASE(our_mask_is_no_pin_after_its_giver_ends, AUX) {
    thrd_t thread;
    set_mask(0, A);
    struct actor *helper = actor_start(LIGHT);
    EXPECT_MASK(helper->tid, B);
    actor_do(helper, start_unseen, &thread);
    actor_end(helper);
    EVENTUALLY(unseen);
    control("off");
    EXPECT_KEEPS(unseen, A, 0);
}
