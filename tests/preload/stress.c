/* Many threads, and everything racing the sweep. scripts/test-sanitizers.sh runs these
 * instrumented. */
#include "tests/preload/harness.h"
#include "tests/stub/ggml.h"
#include "tests/stub/gpu.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <threads.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { SANITIZED = 1 };
#else
enum { SANITIZED = 0 };
#endif

#define FAST_SWEEP AUX " PLACE_SWEEP_MS=10"

static void churn(void) {
    pthread_t thread;
    EXPECT(!pthread_create(&thread, NULL, nothing, NULL) && !pthread_join(thread, NULL));
}

static long resident_pages(void) {
    char text[100] = "";
    int fd = open("/proc/self/statm", O_RDONLY);
    EXPECT(read(fd, text, sizeof text - 1) > 0 && !close(fd));
    return strtol(strchr(text, ' '), NULL, 10);
}

CASE(memory_stays_flat_over_100000_threads, FAST_SWEEP, .seconds = 400) {
    long early = 0;
    set_mask(0, A);
    /* A sanitizer keeps something of every thread, so under one this only looks for faults. */
    for (int i = 0; i < (SANITIZED ? 5000 : 100000); i++) {
        churn();
        early = i == 10000 ? resident_pages() : early;
    }
    EXPECT(SANITIZED || resident_pages() - early < 32);
    EXPECT_MASK(actor_start(LIGHT)->tid, B);
}

/* A narrowed thread gets all CPUs back after a second asleep, and a sweep may find a sleeper late.
 * So they are not all narrowed at one time, and each is woken until it has been seen narrowed. */
static int wake_those_not_seen_narrowed(struct actor **actors, bool *seen, int count) {
    int woken = 0;
    for (int i = 0; i < count; i++) {
        seen[i] = seen[i] || mask_of(actors[i]->tid) == B;
        if (seen[i])
            continue;
        actor_set(actors[i], ASLEEP);
        woken++;
    }
    return woken;
}

CASE(two_thousand_live_threads, AUX, .seconds = 200) {
    static struct actor *actors[2000];
    static bool seen[2000];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 18);
    set_mask(0, A);
    for (int i = 0; i < 2000; i++)
        actors[i] = actor_start_with(ASLEEP, &small);
    for (int round = 0; wake_those_not_seen_narrowed(actors, seen, 2000); round++) {
        EXPECT(round < 200);
        pass_time(300);
    }
    control("off");
    for (int i = 0; i < 2000; i++) {
        EXPECT_KEEPS(actors[i]->tid, A, 0);
        actor_end(actors[i]);
    }
}

static void fork_once(void) {
    int status;
    pid_t child = fork();
    if (!child) {
        /* ThreadSanitizer allows no new thread after a fork, and AddressSanitizer may hold its own
         * locks. */
        if (!SANITIZED)
            churn();
        _exit(mask_of(getpid()) != A);
    }
    EXPECT(waitpid(child, &status, 0) == child && !status);
}

static void load_once(void) {
    static const char *path;
    path = path ? path : built("libplugin-a.so");
    void *plugin = dlopen(path, RTLD_NOW);
    EXPECT(plugin && ((int (*)(void))dlsym(plugin, "plugin_launch"))() == BY_RUNTIME &&
           !dlclose(plugin));
}

static void *ask_for_ever(void *unused) {
    while (told_mask() == A)
        pthread_testcancel();
    return unused;
}

static void cancel_once(void) {
    pthread_t thread;
    void *result;
    EXPECT(!pthread_create(&thread, NULL, ask_for_ever, NULL) && !pthread_cancel(thread));
    EXPECT(!pthread_join(thread, &result) && result == PTHREAD_CANCELED);
}

/* fork and dlopen take turns: glibc itself can leave the loader locked in a child forked during
 * one. */
static void fork_then_load(void) {
    fork_once();
    load_once();
}

CASE(forks_loads_and_cancels_race_the_sweep, FAST_SWEEP, .any_stderr = true, .seconds = 120) {
    void (*const deeds[])(void) = {churn, fork_then_load, cancel_once};
    struct actor *actors[3];
    set_mask(0, A);
    cancel_once();
    for (int i = 0; i < 3; i++)
        (actors[i] = actor_start(BUSY))->each_turn = deeds[i];
    for (int64_t end = work_now() + 4000000000; work_now() < end; work_sleep(5000))
        control(rand() % 2 ? "on" : "off"); // NOLINT: seeded by default, and any order will do
    for (int i = 0; i < 3; i++)
        actor_end(actors[i]);
}

static struct actor *newest;

static void replace_newest(void *unused) {
    if (newest)
        actor_end(newest);
    newest = unused ? NULL : actor_start(ASLEEP);
}

CASE(thousand_switches_under_churn_leave_every_mask_exact, AUX " PLACE_RULES=helper:sym=act",
     .seconds = 200) {
    struct actor *unpinned = actor_start(LIGHT);
    set_mask(0, A);
    struct actor *inheritor = actor_start(LIGHT), *churner = actor_start(BUSY);
    churner->each_turn = churn;
    for (int i = 0; i < 1000; i++) {
        bool on = i % 2, of_unpinned = i % 3;
        actor_do(of_unpinned ? unpinned : inheritor, replace_newest, NULL);
        control(on ? "on" : "off");
        EXPECT(mask_of(getpid()) == A && mask_of(unpinned->tid) == (on ? B : BOTH));
        EXPECT(mask_of(inheritor->tid) == (on ? B : A) && mask_of(churner->tid) == (on ? B : A));
        EXPECT(mask_of(newest->tid) == (on ? B : of_unpinned ? BOTH : A));
    }
    actor_end(churner);
}

/* Odd while a switch is under way; placement is on when it is a multiple of 4. */
static _Atomic int switching;

static void *check_own_mask(void *unused) {
    int before = switching;
    mask_t mask = true_mask();
    EXPECT(before % 2 || before != switching || (mask == A) == (before % 4 == 2));
    return unused;
}

static void churn_and_check(void) {
    pthread_t thread;
    EXPECT(!pthread_create(&thread, NULL, check_own_mask, NULL) && !pthread_join(thread, NULL));
}

static void keep_switching(void) {
    switching++;
    control(switching % 4 == 1 ? "off" : "on");
    switching++;
    work_sleep(3000);
}

CASE(no_quick_thread_misses_a_switch, FAST_SWEEP, .seconds = 200) {
    set_mask(0, A);
    struct actor *switcher = actor_start(BUSY);
    switcher->each_turn = keep_switching;
    while (switching < 1000)
        churn_and_check();
    actor_end(switcher);
}

static _Atomic pid_t unhooked_tid;
static _Atomic int unhooked_wakes;

static int wake_then_sleep(void *for_ever) {
    unhooked_tid = own_tid();
    for (; unhooked_wakes > 0; unhooked_wakes--)
        work_sleep(10000);
    while (for_ever)
        pause();
    return 0;
}

static void aim_next_id(pid_t id) {
    int fd = open("/proc/sys/kernel/ns_last_pid", O_WRONLY);
    EXPECT(dprintf(fd, "%d", id - 1) > 0 && !close(fd));
}

/* The kernel frees a thread's id a moment after its folder in /proc. */
static bool is_free(pid_t id) {
    aim_next_id(id);
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (!child)
        _exit(0);
    return waitpid(child, NULL, 0) == id;
}

/* An unhooked thread is narrowed and ends, and at once `take` gives its tid to another. */
static void check_reuse(pid_t (*take)(void), mask_t expected) {
    thrd_t old;
    unhooked_tid = 0;
    unhooked_wakes = 100000;
    EXPECT(thrd_create(&old, wake_then_sleep, NULL) == thrd_success);
    EVENTUALLY(unhooked_tid);
    pid_t tid = unhooked_tid;
    EXPECT_MASK(tid, B);
    unhooked_wakes = 1;
    thrd_join(old, NULL);
    EVENTUALLY(is_free(tid));
    aim_next_id(tid);
    EXPECT(take() == tid);
    EXPECT_MASK(tid, expected);
    control("off");
    control("on");
    EXPECT_KEEPS(tid, expected, 500);
}

static pid_t take_by_process(void) {
    pid_t child = fork();
    if (!child)
        _exit(pause());
    return child;
}

static pid_t take_by_hooked_thread(void) {
    return actor_start(ASLEEP)->tid;
}

CASE(reused_tid_is_not_the_old_thread, AUX) {
    int status;
    if (SANITIZED)
        skip("sanitizers do not know thrd_create");
    if (unshare(CLONE_NEWPID | CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL))
        skip("a pid namespace is not allowed here");
    if (!fork()) {
        EXPECT(!mount("proc", "/proc", "proc", 0, NULL));
        set_mask(0, A);
        check_reuse(take_by_process, A);
        check_reuse(take_by_hooked_thread, BOTH);
        _exit(0);
    }
    EXPECT(wait(&status) > 0 && !status);
}

static _Atomic int graphs, graph_threads;

static void compute_and_check(void) {
    static _Thread_local uint64_t sum;
    struct graph graph = {.steps = 2, .microseconds = 24, .yields = true};
    ggml_backend_compute(&graph, 3, NULL);
    EXPECT(!sum || sum == graph.sum);
    sum = graph.sum;
    graph_threads = graph.threads;
    graphs++;
}

CASE(hundreds_of_resizes, ALL_AUTO " PLACE_THREADS=1 PLACE_LOG=off", .seconds = 120) {
    struct actor *hosts[] = {actor_start(BUSY), actor_start(LIGHT)};
    hosts[0]->each_turn = hosts[1]->each_turn = compute_and_check;
    for (int resizes = 0; resizes < 300; resizes++) {
        control(resizes % 2 ? "on" : "off");
        while (graph_threads != (resizes % 2 ? 1 : 3))
            work_sleep(50);
    }
    EXPECT(graphs >= 300);
    actor_end(hosts[0]);
    actor_end(hosts[1]);
}
