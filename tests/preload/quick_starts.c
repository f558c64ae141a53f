/* A creator that starts thread after thread and waits for each: where they run, what they cost, and
 * what becomes of one that lives on. */
#include "tests/preload/harness.h"

#include <dlfcn.h>
#include <sys/wait.h>

/* The library's calls come here, and are counted for each thread. */
static _Thread_local int locks_taken;
static int (*real_lock)(pthread_mutex_t *);

__attribute__((visibility("default"))) int pthread_mutex_lock(pthread_mutex_t *mutex) {
    if (!real_lock)
        real_lock = (__typeof__(real_lock))dlsym(RTLD_NEXT, "pthread_mutex_lock");
    locks_taken++;
    return real_lock(mutex);
}

/* Where a thread is slow, so that which way is quicker does not depend on the machine. */
static mask_t slow_on;

struct errand {
    pthread_t handle;
    bool unlocked; /* its creator took no lock */
    mask_t mask, cpu;
    _Atomic pid_t tid;
    void (*deed)(void);
};

static void *run_errand(void *argument) {
    struct errand *errand = argument;
    errand->cpu = CPU(sched_getcpu());
    errand->mask = true_mask();
    errand->tid = own_tid();
    for (int64_t end = work_now() + 100000; (errand->cpu & slow_on) && work_now() < end;)
        continue;
    if (errand->deed)
        errand->deed();
    return NULL;
}

static void start_errand(struct errand *errand, const pthread_attr_t *attributes) {
    int before = locks_taken;
    EXPECT(!pthread_create(&errand->handle, attributes, run_errand, errand));
    errand->unlocked = locks_taken == before;
}

static void need_quick_threads(void) {
    int quick = 0;
    for (int i = 0; i < 100; i++) {
        pthread_t thread;
        int64_t start = work_now();
        EXPECT(!pthread_create(&thread, NULL, nothing, NULL));
        join(thread);
        quick += work_now() - start < 300000;
    }
    if (quick < 20)
        skip("threads start too slowly here to come under 0.5 ms apart");
}

/* Runs errands until three in a row took no lock, and starts the next, from the same site, with
 * `deed` and `attributes`. `prepare` is called just before it. */
static struct errand *start_in_relay(void (*deed)(void), const pthread_attr_t *attributes,
                                     void (*prepare)(void)) {
    static struct errand errand;
    need_quick_threads();
    slow_on = true_mask() == B ? A : B;
    for (volatile int turn = 0, unlocked = 0;; turn++) {
        bool last = unlocked == 3;
        errand = (struct errand){.deed = last ? deed : NULL};
        if (last && prepare)
            prepare();
        start_errand(&errand, last ? attributes : NULL);
        if (unlocked == 3)
            return &errand;
        EXPECT(!pthread_join(errand.handle, NULL) && turn < 200000);
        unlocked = errand.unlocked ? unlocked + 1 : 0;
    }
}

/* How many of 1,000 threads ran on the host's CPU. None may have its pin. */
static int count_beside_host(void) {
    int count = 0;
    for (int i = 0; i < 1000; i++) {
        struct errand errand = {0};
        start_errand(&errand, NULL);
        EXPECT(!pthread_join(errand.handle, NULL) && (errand.mask & B));
        count += errand.cpu == A;
    }
    return count;
}

CASE(threads_start_where_that_is_quicker, AUX) {
    need_quick_threads();
    set_mask(0, A);
    for (volatile int phase = 0; phase < 3; phase++) {
        slow_on = phase == 1 ? A : B;
        EVENTUALLY(abs(count_beside_host() - (phase == 1 ? 0 : 1000)) < 300);
    }
}

/* Threads come at this pace until the site is light, and every later one must get the spare CPU. */
static void check_stays_narrowed(void (*wait_for)(struct errand *), int pause_us) {
    slow_on = 0;
    set_mask(0, A);
    for (int turn = 0, narrowed = 0; narrowed < 300; turn++) {
        struct errand errand = {0};
        start_errand(&errand, NULL);
        wait_for(&errand);
        EXPECT(turn < 50000 && errand.mask != A && (!narrowed || errand.mask == B));
        narrowed += errand.mask == B;
        for (int64_t end = work_now() + pause_us * 1000L; work_now() < end;)
            continue;
    }
}

static void sleep_on(struct errand *errand) {
    join(errand->handle);
}

static void spin(struct errand *errand) {
    while (pthread_tryjoin_np(errand->handle, NULL))
        continue;
}

CASE(slow_pace_hands_nothing_off, AUX) {
    check_stays_narrowed(sleep_on, 1000);
}

CASE(spinning_creator_hands_nothing_off, AUX) {
    check_stays_narrowed(spin, 330);
}

static void live_on(void) {
    for (;;)
        work_sleep(20000);
}

CASE(thread_that_lives_on_is_placed_and_given_back, AUX) {
    set_mask(0, A);
    const struct errand *errand = start_in_relay(live_on, NULL, NULL);
    EVENTUALLY(errand->tid);
    control("off");
    EXPECT_KEEPS(errand->tid, A, 0);
    EXPECT(!strstr(control("on"), "error") && !strstr(control("status"), "unknown"));
    EXPECT_MASK(errand->tid, B);
    EXPECT(!pthread_cancel(errand->handle) && !pthread_join(errand->handle, NULL));
    EXPECT(!*role_of(errand->tid));
}

CASE(creators_pin_is_kept, AUX, .any_stderr = true) {
    cpu_set_t set = to_cpu_set(A);
    set_mask(0, A);
    const struct errand *errand = start_in_relay(live_on, NULL, NULL);
    EXPECT(!pthread_setaffinity_np(errand->handle, sizeof set, &set));
    EVENTUALLY(errand->tid);
    EXPECT_KEEPS(errand->tid, A, 500);
}

CASE(mask_in_the_attributes_is_kept, AUX, .any_stderr = true) {
    cpu_set_t set = to_cpu_set(A);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof set, &set);
    set_mask(0, A);
    const struct errand *errand = start_in_relay(NULL, &attributes, NULL);
    EXPECT(!pthread_join(errand->handle, NULL) && errand->mask == A);
}

static void pin_by_default(void) {
    cpu_set_t set = to_cpu_set(A);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof set, &set);
    EXPECT(!pthread_setattr_default_np(&attributes));
}

CASE(mask_in_the_default_attributes_is_kept, AUX " PLACE_HOST_CPUS={B} PLACE_PROCESS=*") {
    const struct errand *errand = start_in_relay(NULL, NULL, pin_by_default);
    EXPECT(!pthread_join(errand->handle, NULL) && errand->mask == A);
}

static void use_hooks(void) {
    int status;
    EXPECT(told_mask() == A);
    if (!fork())
        _exit(true_mask() != A);
    EXPECT(wait(&status) > 0 && !status && actor_start(ASLEEP)->first_mask == BOTH);
    pthread_exit(&A);
}

CASE(thread_may_use_every_hook, AUX) {
    void *result;
    set_mask(0, A);
    EXPECT(!pthread_join(start_in_relay(use_hooks, NULL, NULL)->handle, &result) && result == &A);
}

CASE(unmoved_threads_take_no_lock_either, AUX) {
    const struct errand *errand = start_in_relay(NULL, NULL, NULL);
    EXPECT(!pthread_join(errand->handle, NULL) && errand->mask == BOTH);
    EVENTUALLY(count_threads() == 1);
}

static void have_neighbour_join(void) {
    NEIGHBOUR(&join, after_create) = join;
}

/* The neighbour joins inside the call, as a signal handler that calls exit could. */
CASE(thread_starts_though_its_creator_is_held_up, AUX, .after = "libneighbour.so") {
    NEIGHBOUR(int, asks) = 0;
    set_mask(0, A);
    EXPECT(start_in_relay(NULL, NULL, have_neighbour_join)->tid);
    NEIGHBOUR(&join, after_create) = NULL;
    EXPECT(!pthread_join(start_in_relay(NULL, NULL, NULL)->handle, NULL));
}

static void switch_on(void) {
    control("on");
}

static void have_neighbour_switch_on(void) {
    NEIGHBOUR(&switch_on, before_create) = switch_on;
}

CASE(pin_that_comes_in_the_middle_of_a_start_is_not_inherited,
     "PLACE_HOST_CPUS={A} PLACE_PROCESS=*", .after = "libneighbour.so") {
    NEIGHBOUR(int, asks) = 0;
    control("off");
    const struct errand *errand = start_in_relay(live_on, NULL, have_neighbour_switch_on);
    EVENTUALLY(errand->tid);
    EXPECT(errand->mask == BOTH && mask_of(getpid()) == A);
    EXPECT_KEEPS(errand->tid, BOTH, 300);
}

static void pin_to_b(pthread_t thread) {
    cpu_set_t set = to_cpu_set(B);
    EXPECT(!pthread_setaffinity_np(thread, sizeof set, &set));
}

static void have_neighbour_pin(void) {
    NEIGHBOUR(&pin_to_b, after_create) = pin_to_b;
}

CASE(pin_by_a_later_hook_is_kept, AUX, .after = "libneighbour.so") {
    NEIGHBOUR(int, asks) = 0;
    const struct errand *errand = start_in_relay(NULL, NULL, have_neighbour_pin);
    join(errand->handle);
    EXPECT(errand->mask == B);
}

CASE(failure_is_the_real_calls, AUX) {
    pthread_attr_t huge;
    pthread_attr_init(&huge);
    pthread_attr_setstacksize(&huge, (size_t)1 << 60);
    slow_on = B;
    set_mask(0, A);
    for (int i = 1; i <= 2000; i++) {
        struct errand errand = {0};
        int error = pthread_create(&errand.handle, i % 100 ? NULL : &huge, run_errand, &errand);
        EXPECT(i % 100 ? !error && !pthread_join(errand.handle, NULL) : error == EAGAIN);
    }
    EXPECT_MASK(actor_start(LIGHT)->tid, B);
}
