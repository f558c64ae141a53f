/* Threads that start and end in unusual ways. */
#include "tests/preload/harness.h"
#include "tests/stub/gpu.h"

#include <limits.h>
#include <signal.h>
#include <sys/time.h>

static void *wait_for_cancel(void *unused) {
    for (;;)
        pause();
    return unused;
}

static void *leave_early(void *value) {
    pthread_exit(value);
}

CASE(cancelled_and_exited_workers_free_their_cpu,
     "PLACE_WORKER_CPUS={B} PLACE_RULES=worker:lib=preload-*") {
    pthread_t thread;
    void *result;
    set_mask(0, A);
    EXPECT(!pthread_create(&thread, NULL, wait_for_cancel, NULL) && !pthread_cancel(thread));
    EXPECT(!pthread_join(thread, &result) && result == PTHREAD_CANCELED);
    EXPECT(!pthread_create(&thread, NULL, leave_early, &A) && !pthread_join(thread, &result) &&
           result == &A);
    EXPECT(actor_start(ASLEEP)->first_mask == B);
}

static _Atomic bool reached;

static void *use_hooks(void *unused) {
    pthread_t child;
    set_mask(0, A);
    bool fine = !pthread_create(&child, NULL, leave_early, NULL) && !pthread_detach(child);
    reached = fine && !cuGraphLaunch(&(struct gpu_job){0}, NULL) && told_mask() == A;
    return unused;
}

static void *use_hooks_while_cancelled(void *unused) {
    pthread_cancel(pthread_self());
    return use_hooks(unused);
}

CASE(hooks_are_no_cancellation_points, ALL_AUTO " PLACE_LOG=debug", .any_stderr = true) {
    pthread_t thread;
    EXPECT(!pthread_create(&thread, NULL, use_hooks_while_cancelled, NULL) &&
           !pthread_join(thread, NULL) && reached);
}

CASE(hooks_fit_the_smallest_stack, ALL_AUTO " PLACE_LOG=debug PLACE_RULES=keep:sym=none",
     .any_stderr = true) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    EXPECT(!pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN));
    EXPECT(!pthread_create(&thread, &attributes, use_hooks, NULL) && !pthread_join(thread, NULL) &&
           reached);
}

CASE(errno_and_environment_are_untouched, ALL_AUTO) {
    pthread_t thread;
    char **before = environ;
    int count = 0;
    while (environ[count])
        count++;
    errno = EDOM;
    use_hooks(NULL);
    EXPECT(!pthread_create(&thread, NULL, leave_early, NULL) && errno == EDOM && reached);
    EXPECT(environ == before && !environ[count]);
}

CASE(failures_are_the_real_calls, AUX) {
    pthread_t thread;
    pthread_attr_t attributes;
    cpu_set_t none = to_cpu_set(0);
    set_mask(0, A);
    EXPECT(sched_setaffinity(0, sizeof none, &none) == -1 && errno == EINVAL);
    EXPECT(syscall(SYS_close, -1) == -1 && errno == EBADF);
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof none, &none);
    EXPECT(pthread_create(&thread, &attributes, leave_early, NULL) == EINVAL);
    EXPECT_MASK(actor_start(LIGHT)->tid, B);
}

CASE(pin_by_bare_system_call_is_seen, AUX) {
    cpu_set_t set = to_cpu_set(B);
    EXPECT(!syscall(SYS_sched_setaffinity, 0, sizeof set, &set));
    is_decoding = true;
    EXPECT_MASK(actor_start(LIGHT)->tid, A);
}

static struct actor *joined_at_exit;

static void join_and_leave(int number) {
    actor_end(joined_at_exit); // NOLINT: unsafe, and what real programs do
    _exit(number != SIGPROF);
}

CASE(signal_handler_may_join_a_thread, AUX) {
    set_mask(0, A);
    signal(SIGPROF, join_and_leave);
    sigset_t only_main;
    sigemptyset(&only_main);
    sigaddset(&only_main, SIGPROF);
    sigprocmask(SIG_BLOCK, &only_main, NULL);
    joined_at_exit = actor_start(ASLEEP);
    sigprocmask(SIG_UNBLOCK, &only_main, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
    for (;;)
        EXPECT(told_mask() == A);
}

CASE(default_attributes_pin_only_the_new_thread,
     "PLACE_HOST_CPUS={A} PLACE_PROCESS=* PLACE_SWEEP_MS=0") {
    pthread_attr_t attributes;
    cpu_set_t set = to_cpu_set(B);
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof set, &set);
    EXPECT(!pthread_setattr_default_np(&attributes));
    EXPECT(actor_start(ASLEEP)->first_mask == B && told_mask() == BOTH);
}

static struct actor *parent, *offspring;

static void start_offspring(void *unused) {
    offspring = unused ? NULL : actor_start(LIGHT);
}

static void have_parent_start_one(void) {
    actor_do(parent, start_offspring, NULL);
}

/* The kernel has the pin, and the library has yet to hear of it. */
CASE(pin_that_is_under_way_is_inherited_like_any_other, AUX, .after = "libneighbour.so") {
    cpu_set_t set = to_cpu_set(B);
    parent = actor_start(BUSY);
    NEIGHBOUR(void (*)(void), after_pin) = have_parent_start_one;
    EXPECT(!pthread_setaffinity_np(parent->handle, sizeof set, &set));
    EXPECT_MASK(offspring->tid, A);
    control("off");
    EXPECT_KEEPS(offspring->tid, B, 0);
}

static void start_one(void) {
    actor_start(ASLEEP);
}

CASE(pin_that_is_under_way_is_no_taskset, AUX " PLACE_SWEEP_MS=0", .after = "libneighbour.so") {
    cpu_set_t set = to_cpu_set(A);
    NEIGHBOUR(void (*)(void), after_pin) = start_one;
    EXPECT(!pthread_setaffinity_np(pthread_self(), sizeof set, &set));
    EXPECT(actor_start(ASLEEP)->first_mask == BOTH);
}

CASE(default_mask_is_a_choice_even_where_it_is_the_creators, AUX) {
    pthread_attr_t attributes;
    cpu_set_t set = to_cpu_set(A);
    set_mask(0, A);
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof set, &set);
    EXPECT(!pthread_setattr_default_np(&attributes));
    EXPECT(actor_start(ASLEEP)->first_mask == A);
}

static void switch_on(void) {
    control("on");
}

CASE(pin_that_comes_during_a_start_is_not_inherited, "PLACE_HOST_CPUS={A} PLACE_PROCESS=*",
     .after = "libneighbour.so") {
    control("off");
    NEIGHBOUR(&switch_on, before_create) = switch_on;
    struct actor *helper = actor_start(LIGHT);
    EXPECT(helper->first_mask == BOTH && mask_of(getpid()) == A);
    EXPECT_KEEPS(helper->tid, BOTH, 300);
}

static void pin_to_b(pthread_t thread) {
    cpu_set_t set = to_cpu_set(B);
    EXPECT(!pthread_setaffinity_np(thread, sizeof set, &set));
}

CASE(pin_by_a_later_hook_is_kept, AUX, .after = "libneighbour.so") {
    NEIGHBOUR(&pin_to_b, after_create) = pin_to_b;
    EXPECT(actor_start(ASLEEP)->first_mask == B);
}

static void switch_on_after(pthread_t unused) {
    (void)unused;
    control("on");
}

CASE(switch_during_a_start_keeps_the_original_mask, AUX, .after = "libneighbour.so") {
    set_mask(0, A);
    actor_start(ASLEEP);
    control("off");
    NEIGHBOUR(int, asks) = 0;
    NEIGHBOUR(&switch_on_after, after_create) = switch_on_after;
    struct actor *helper = actor_start(LIGHT);
    EXPECT_MASK(helper->tid, B);
    control("off");
    EXPECT_KEEPS(helper->tid, A, 0);
}
