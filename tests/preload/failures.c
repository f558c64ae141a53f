/* When something of the library's own fails, the program goes on and one line says so. */
#include "tests/preload/harness.h"

#include <limits.h>
#include <linux/seccomp.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { CALL_CLOSE_RANGE = 436, CALL_PIDFD_GETFD = 438 };

static void hide(const char *folder) {
    if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
        mount("none", folder, "tmpfs", 0, NULL))
        skip("a mount namespace is not allowed here");
}

/* For where there is no /proc. */
static mask_t kernels_mask(pid_t tid) {
    mask_t words[128] = {0};
    EXPECT(syscall(SYS_sched_getaffinity, tid, sizeof words, words) > 0);
    return words[0];
}

static void expect_left_alone(void) {
    set_mask(0, A);
    struct actor *helper = actor_start(LIGHT);
    await_warning();
    EVENTUALLY(kernels_mask(helper->tid) == A);
    work_sleep(400000);
    EXPECT(kernels_mask(helper->tid) == A);
}

CASE(kernel_refuses_masks, AUX " PLACE_PROCESS=* PLACE_SWEEP_MS=0 PLACE_RULES=helper:sym=act",
     .says = "operation not permitted") {
    forbid(SYS_sched_setaffinity, SECCOMP_RET_ERRNO | EPERM);
    for (int i = 0; i < 3; i++)
        EXPECT(actor_start(LIGHT)->first_mask == BOTH);
}

/* Runs the case anew as systemd would: under a filter that is there before the program starts. */
static void start_as_service(const char *name, unsigned deadly_call) {
    if (getenv("IS_SERVICE"))
        return;
    forbid(deadly_call, SECCOMP_RET_KILL_PROCESS);
    setenv("IS_SERVICE", "1", true);
    setenv("INVOCATION_ID", "1", true);
    EXPECT(!execl(program_invocation_name, program_invocation_name, "--case", name, NULL));
}

/* As SystemCallFilter=~@resources. */
CASE(hardened_service, AUX " PLACE_RULES=helper:sym=act PLACE_PROCESS=*",
     .says = "operation not permitted") {
    start_as_service(__func__, SYS_sched_setaffinity);
    struct actor *helper = actor_start(LIGHT);
    await_warning();
    EXPECT_KEEPS(helper->tid, BOTH, 400);
    EXPECT(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);
}

CASE(service_keeps_its_new_pid_namespace, AUX " PLACE_SWEEP_MS=0") {
    if (!getenv("IS_SERVICE") && unshare(CLONE_NEWPID))
        skip("a PID namespace is not allowed here");
    start_as_service(__func__, CALL_PIDFD_GETFD);
    int status;
    pid_t child = fork();
    if (!child)
        _exit(getpid() != 1);
    EXPECT(child > 0 && waitpid(child, &status, 0) == child && !status);
}

CASE(service_whose_filter_allows_masks, AUX) {
    start_as_service(__func__, CALL_PIDFD_GETFD);
    set_mask(0, A);
    EXPECT_MASK(actor_start(LIGHT)->tid, B);
}

CASE(no_proc, AUX, .says = "/proc is not mounted") {
    hide("/proc");
    expect_left_alone();
}

CASE(no_sys, AUX, .says = "each CPU is taken for a core") {
    hide("/sys");
    set_mask(0, A);
    actor_start(LIGHT);
    await_warning();
    EXPECT_KEEPS(getpid(), A, 400);
}

CASE(old_kernel_without_close_range, AUX, .says = "no spare CPU") {
    int pipes[2];
    char byte;
    EXPECT(!pipe(pipes));
    forbid(CALL_CLOSE_RANGE, SECCOMP_RET_ERRNO | ENOSYS);
    forbid(CALL_PIDFD_GETFD, SECCOMP_RET_KILL_PROCESS); /* as systemd's filters do */
    set_mask(0, A);
    EXPECT_MASK(actor_start(LIGHT)->tid, B);
    EXPECT(!close(pipes[1]) && !read(pipes[0], &byte, 1));
    actor_pin(actor_start(ASLEEP), B);
    await_warning();
}

/* Without a table of its own, whatever our thread closed or opened would be the program's. */
CASE(no_table_of_our_own, AUX, .says = "cannot watch the threads (operation not permitted)") {
    int pipes[2];
    EXPECT(!pipe(pipes) && dup2(pipes[0], STDIN_FILENO) == STDIN_FILENO);
    int first_free = dup(STDIN_FILENO);
    EXPECT(!close(first_free));
    forbid(CALL_CLOSE_RANGE, SECCOMP_RET_ERRNO | ENOSYS);
    forbid(SYS_unshare, SECCOMP_RET_ERRNO | EPERM);
    expect_left_alone();
    EVENTUALLY(!find_thread("libplace"));
    char byte;
    EXPECT(write(pipes[1], "x", 1) == 1 && read(STDIN_FILENO, &byte, 1) == 1);
    EXPECT(dup(STDIN_FILENO) == first_free);
}

CASE(no_sweep_suits_a_strict_filter, AUX " PLACE_SWEEP_MS=0") {
    forbid(SYS_getdents64, SECCOMP_RET_KILL_PROCESS);
    set_mask(0, A);
    EXPECT(actor_start(LIGHT)->first_mask == BOTH);
    work_sleep(300000);
}

CASE(brief_shortage_of_descriptors, AUX, .says = "(too many open files); will try again") {
    struct rlimit before;
    EXPECT(!getrlimit(RLIMIT_NOFILE, &before));
    EXPECT(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){4, before.rlim_max}));
    set_mask(0, A);
    struct actor *helper = actor_start(LIGHT);
    EXPECT(helper->first_mask == A);
    await_warning();
    EXPECT(!setrlimit(RLIMIT_NOFILE, &before));
    EXPECT_MASK(helper->tid, B);
}

CASE(no_memory, AUX " PLACE_SWEEP_MS=0", .says = "out of memory") {
    pthread_t thread;
    actor_end(actor_start(ASLEEP)); /* leaves a stack in glibc's cache */
    EXPECT(!setrlimit(RLIMIT_AS, &(struct rlimit){1, 1}));
    set_mask(0, A);
    EXPECT(!pthread_create(&thread, NULL, nothing, NULL) && !pthread_join(thread, NULL));
}

CASE(last_place_under_a_thread_limit_is_the_programs, AUX, .says = "cannot start a thread") {
    if (setuid(61000 + (uid_t)getpid() % 1000))
        skip("needs root, to become a user who has no other process");
    EXPECT(!setrlimit(RLIMIT_NPROC, &(struct rlimit){2, 2}));
    set_mask(0, A);
    EXPECT(count_threads() == 2);
    EXPECT_MASK(actor_start(LIGHT)->tid, A);
}

/* Each path down this tree of calls is a site of its own. */
#define WAY(n)                                                                                     \
    case n:                                                                                        \
        descend(depth - 1, path / 8, thread);                                                      \
        __asm__ volatile("# way " #n);                                                             \
        break;

__attribute__((noinline)) static void descend(int depth, int path, pthread_t *thread) {
    if (!depth) {
        EXPECT(!pthread_create(thread, NULL, nothing, NULL));
        return;
    }
    switch (path % 8) { WAY(0) WAY(1) WAY(2) WAY(3) WAY(4) WAY(5) WAY(6) WAY(7) }
}

CASE(full_site_table, AUX, .says = "call sites") {
    pthread_t thread;
    set_mask(0, A);
    for (int path = 0; path < 8 * 8 * 8 * 8; path++) {
        descend(4, path, &thread);
        EXPECT(!pthread_join(thread, NULL));
    }
    EXPECT_MASK(actor_start(LIGHT)->tid, B);
}

static void *sleep_for_ever(void *unused) {
    pause();
    return unused;
}

CASE(full_thread_table, AUX, .says = "the limit is 16384", .seconds = 120) {
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
    set_mask(0, A);
    struct actor *early = actor_start(LIGHT);
    for (int i = 0; i < 16384; i++)
        if (pthread_create(&thread, &small, sleep_for_ever, NULL))
            skip("this machine allows too few threads");
    EXPECT(actor_start(LIGHT)->first_mask == A);
    EXPECT_MASK(early->tid, B);
}
