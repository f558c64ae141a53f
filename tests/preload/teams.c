/* Threads that compute, beside real neighbours and under changing limits. */
#include "tests/preload/harness.h"
#include "tests/preload/launch.h"
#include "tests/stub/ggml.h"

#include <linux/seccomp.h>
#include <signal.h>
#include <sys/wait.h>

#define AUTO "PLACE_THREADS=auto"

static _Atomic int threads, worker;

static void decode(void) {
    struct graph graph = {.steps = 10, .microseconds = 960};
    ggml_backend_compute(&graph, 2, NULL);
    threads = graph.threads;
    worker = graph.worker_tid;
}

/* Off the main thread, as in ollama. */
static struct actor *start_decoding(void) {
    struct actor *host = actor_start(BUSY);
    host->each_turn = decode;
    EVENTUALLY(threads);
    return host;
}

static void expect_stays(int count, int milliseconds) {
    for (; milliseconds > 0; milliseconds -= 10, work_sleep(10000))
        EXPECT(threads == count);
}

CASE(team_follows_a_neighbour, AUTO, .says = "busy neighbours leave it 1 CPU; using 1") {
    start_decoding();
    for (int visit = 0; visit < 2; visit++) {
        pid_t rival = start_rival(BOTH);
        EVENTUALLY(threads == 1);
        expect_stays(1, 800);
        end_rival(rival);
        EVENTUALLY_IF_IDLE(threads == 2);
    }
}

CASE(fixed_count_ignores_neighbours, "PLACE_THREADS=2",
     .says = "runs 2 threads where busy neighbours leave it 1 CPU; give it 1 thread in all") {
    start_decoding();
    start_rival(BOTH);
    await_warning();
    EXPECT(threads == 2);
}

CASE(two_engines_take_a_cpu_each, AUTO " PLACE_LOG=off") {
    int status;
    pid_t other = fork();
    start_decoding();
    EVENTUALLY(threads == 1);
    expect_stays(1, other ? 500 : 1000);
    if (!other)
        _exit(0);
    EXPECT(wait(&status) == other && !status);
    EVENTUALLY_IF_IDLE(threads == 2);
}

CASE(cpu_engine_gets_host_and_worker, ALL_AUTO, .any_stderr = true) {
    struct actor *other = actor_start(BUSY);
    bool apart = false;
    for (int tries = 0; tries < 150 && !apart; tries++) {
        spin_for(100);
        apart = (mask_of(getpid()) ^ mask_of(other->tid)) == BOTH;
    }
    EXPECT_ROLE(other->tid, "worker");
    EXPECT_ROLE(getpid(), "host");
    actor_end(other);
    if (!apart) /* Fails where a CPU is idle, and skips where none is. */
        EVENTUALLY_IF_IDLE(false);
}

CASE(starving_pin_is_dropped_and_comes_back, "PLACE_HOST_CPUS={A}") {
    struct actor *host = actor_start(BUSY);
    host->each_turn = launch;
    EXPECT_MASK(host->tid, A);
    pid_t rival = start_rival(A);
    EXPECT_MASK(host->tid, BOTH);
    end_rival(rival);
    EVENTUALLY_IF_IDLE(mask_of(host->tid) == A);
}

/* On a busy machine their pins come and go, so the latest of each counts. */
CASE(forked_ranks_part, "PLACE_HOST_CPUS=auto") {
    pid_t parent = getpid(), child = fork();
    if (child) {
        mask_t pins[2] = {0}, mask;
        for (int tries = 0; tries < 1500 && (pins[0] ^ pins[1]) != BOTH; tries++) {
            launch();
            spin_for(10);
            for (int i = 0; i < 2; i++)
                pins[i] = (mask = mask_of(i ? child : parent)) == BOTH ? pins[i] : mask;
        }
        end_rival(child);
        EVENTUALLY_IF_IDLE((pins[0] ^ pins[1]) == BOTH);
    }
    while (!child && getppid() == parent)
        launch();
}

CASE(taskset_is_followed, AUTO, .says = "on a mask of 1 CPU; using 1") {
    struct actor *host = start_decoding();
    for (int count = 1; count <= 2; count++) {
        set_mask_from_outside(getpid(), count == 1 ? A : BOTH);
        set_mask_from_outside(host->tid, count == 1 ? A : BOTH);
        EVENTUALLY_IF_IDLE(threads == count);
    }
}

/* One graph is over before any neighbour could count. */
CASE(engine_that_widens_itself_keeps_its_count, AUTO " PLACE_LOG=off") {
    int status;
    set_mask(0, A);
    if (!fork()) {
        set_mask(0, BOTH);
        decode();
        _exit(threads != 2);
    }
    EXPECT(wait(&status) > 0 && !status);
}

CASE(caller_is_the_host_and_brief_threads_are_workers, ALL_AUTO) {
    struct actor *host = start_decoding();
    EXPECT_ROLE(host->tid, "host");
    EXPECT_ROLE(getpid(), "helper");
    EVENTUALLY(strstr(control("status"), "\tworker\t") && strstr(control("state"), "state\t1\t1"));
}

/* With the other CPU taken, the kernel would leave many behind their host. */
CASE(worker_for_each_graph_starts_off_its_hosts_cpu, "PLACE_WORKER_CPUS=auto", .any_stderr = true) {
    start_rival(B);
    EVENTUALLY((decode(), strstr(control("state"), "state\t1\t1")));
    int apart = 0;
    for (int i = 0; i < 50; i++) {
        struct graph graph = {.steps = 1, .microseconds = 240, .yields = true};
        ggml_backend_compute(&graph, 2, NULL);
        apart += graph.worker_cpu != graph.host_cpu;
    }
    EXPECT(apart > 25);
}

CASE(threads_alone_moves_nothing, AUTO, .any_stderr = true) {
    struct actor *host = start_decoding(), *helper = actor_start(LIGHT);
    EXPECT_KEEPS(helper->tid, BOTH, 700);
    EXPECT_KEEPS(host->tid, BOTH, 0);
}

static void check_limit_without_our_thread(void) {
    forbid(436 /* close_range */, SECCOMP_RET_ERRNO | ENOSYS);
    forbid(SYS_unshare, SECCOMP_RET_ERRNO | EPERM);
    start_decoding();
    await_warning();
    EVENTUALLY(!find_thread("libplace"));
    expect_stays(1, 500);
}

/* As under Docker's seccomp filter before Linux 5.9. */
CASE(setting_holds_where_our_thread_cannot_run, "PLACE_THREADS=1", .any_stderr = true) {
    check_limit_without_our_thread();
}

CASE(mask_holds_where_our_thread_cannot_run, AUTO, .any_stderr = true) {
    int status;
    set_mask(0, A);
    if (!fork()) {
        check_limit_without_our_thread();
        _exit(0);
    }
    EXPECT(wait(&status) > 0 && !status);
}
