/* A child of any kind gets the mask from before our move, and its parent keeps ours. */
#include "tests/preload/harness.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <wordexp.h>

#define PINNED "PLACE_HOST_CPUS={B} PLACE_PROCESS=preload-children"
/* With no sweep, the pin is kept however busy its CPU is. */
#define PINNED_FOR_GOOD PINNED " PLACE_SWEEP_MS=0"

static char script[200];
static char *arguments[] = {"sh", "-c", script, NULL};

/* A shell command that succeeds if its mask is `mask`. */
static void prepare(mask_t mask) {
    unsetenv("LD_PRELOAD");
    snprintf(script, sizeof script,
             "grep -Eq '^Cpus_allowed:[[:space:]][0,]*%lx$' /proc/self/status", mask);
}

static void expect_success(pid_t child) {
    int status;
    EXPECT(waitpid(child, &status, 0) == child && !status);
}

enum { EXEC_KINDS = 8 };

static _Noreturn void exec_by(int kind, int shell) {
    switch (kind) {
    case 0:
        execve("/bin/sh", arguments, environ);
        break;
    case 1:
        execv("/bin/sh", arguments);
        break;
    case 2:
        execvp("sh", arguments);
        break;
    case 3:
        execvpe("sh", arguments, environ);
        break;
    case 4:
        execl("/bin/sh", "sh", "-c", script, NULL);
        break;
    case 5:
        execlp("sh", "sh", "-c", script, NULL);
        break;
    case 6:
        execle("/bin/sh", "sh", "-c", script, NULL, environ);
        break;
    default:
        fexecve(shell, arguments, environ);
    }
    _exit(127);
}

static void vfork_and_exec(int kind, int shell) {
    pid_t child = vfork(); // NOLINT: vfork is what is being tested
    if (!child)
        exec_by(kind, shell); // NOLINT
    expect_success(child);
}

// NOLINTBEGIN(cert-env33-c): the calls that start a shell are what is being tested
static void start_every_kind(void *unused) {
    pid_t child = fork();
    if (!child)
        _exit(system(script) != 0 || unused);
    expect_success(child);
    for (int kind = 0, shell = open("/bin/sh", O_RDONLY); kind < EXEC_KINDS - is_emulated(); kind++)
        vfork_and_exec(kind, shell);
    EXPECT(!posix_spawn(&child, "/bin/sh", NULL, NULL, arguments, environ));
    expect_success(child);
    EXPECT(!posix_spawnp(&child, "sh", NULL, NULL, arguments, environ));
    expect_success(child);
    EXPECT(!system(script) && !pclose(popen(script, "r")));
    char words[300];
    wordexp_t expansion;
    snprintf(words, sizeof words, "$(%s && echo right)", script);
    EXPECT(!wordexp(words, &expansion, 0) && expansion.we_wordc == 1);
    wordfree(&expansion);
}
// NOLINTEND(cert-env33-c)

CASE(children_of_a_pinned_host, PINNED) {
    prepare(BOTH);
    EXPECT_MASK(getpid(), B);
    start_every_kind(NULL);
    EXPECT_MASK(getpid(), B);
}

CASE(children_of_a_narrowed_helper, AUX) {
    prepare(A);
    set_mask(0, A);
    struct actor *helper = actor_start(LIGHT);
    EXPECT_MASK(helper->tid, B);
    actor_do(helper, start_every_kind, NULL);
    EXPECT_MASK(helper->tid, B);
}

CASE(exec_in_place, PINNED) {
    prepare(BOTH);
    exec_by(1, -1);
}

CASE(failed_exec_keeps_the_pin_and_errno, PINNED_FOR_GOOD) {
    EXPECT(execv("/nonexistent", arguments) == -1 && errno == ENOENT);
    EXPECT_KEEPS(getpid(), B, 0);
}

CASE(vfork_childs_own_mask_is_kept, PINNED_FOR_GOOD) {
    prepare(A);
    pid_t child = vfork(); // NOLINT: vfork is what is being tested
    if (!child) {
        set_mask(0, A); // NOLINT
        exec_by(1, -1);
    }
    expect_success(child);
    EXPECT(mask_of(getpid()) == B && told_mask() == BOTH);
}

CASE(forked_child_is_placed_afresh, AUX) {
    if (is_emulated())
        skip("qemu-user cannot start a thread in a forked child");
    actor_start(LIGHT);
    pid_t child = fork();
    if (!child) {
        EXPECT(count_threads() == 1);
        set_mask(0, B);
        EXPECT_MASK(actor_start(LIGHT)->tid, A);
        _exit(0);
    }
    expect_success(child);
}
