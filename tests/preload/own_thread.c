/* The harm that a thread of ours could do. */
#include "tests/preload/harness.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <threads.h>

static void become_engine(void) {
    set_mask(0, A);
    control("state");
}

CASE(plain_program_gets_no_thread, ALL_AUTO) {
    work_sleep(200000);
    EXPECT(count_threads() == 1);
    actor_end(actor_start(ASLEEP));
    EXPECT(!find_thread("libplace"));
}

CASE(churn_does_not_restart_it, ALL_AUTO) {
    pid_t first = 0;
    for (int i = 0; i < 50; i++) {
        actor_end(actor_start(ASLEEP));
        if (i == 10)
            first = await_library_thread();
    }
    EXPECT(find_thread("libplace") == first);
    EVENTUALLY(count_threads() == 1);
}

CASE(unshare_and_setns_still_work, AUX) {
    int status, mounts = open("/proc/self/ns/mnt", O_RDONLY);
    if (!fork())
        _exit(setns(mounts, CLONE_NEWNS) || unshare(CLONE_NEWUSER));
    if (wait(&status) < 0 || status)
        skip("namespaces are not allowed here");
    become_engine();
    EXPECT(!setns(mounts, CLONE_NEWNS) && !syscall(SYS_setns, mounts, CLONE_NEWNS) &&
           !unshare(CLONE_NEWUSER));
    EXPECT_MASK(actor_start(LIGHT)->tid, B);
}

static int linger(void *unused) {
    work_sleep(300000);
    return unused != NULL;
}

static void *linger_too(void *unused) {
    return linger(unused) ? unused : NULL;
}

/* The buffered word arrives only if exit runs on a thread that has the program's descriptors. */
static void check_ends_after_main(bool hooked) {
    int pipes[2], status;
    char word[8] = "";
    EXPECT(!pipe(pipes));
    if (!fork()) {
        pthread_t thread;
        fputs("flushed", fdopen(pipes[1], "w"));
        become_engine();
        EXPECT(hooked ? !pthread_create(&thread, NULL, linger_too, NULL)
                      : thrd_create(&thread, linger, NULL) == thrd_success);
        pthread_exit(NULL);
    }
    close(pipes[1]);
    EXPECT(wait(&status) > 0 && !status && read(pipes[0], word, sizeof word) == 7);
}

CASE(process_ends_after_mains_pthread_exit, AUX) {
    check_ends_after_main(true);
    check_ends_after_main(false);
}

CASE(process_ends_after_a_bare_exit_call, AUX) {
    int status;
    if (!fork()) {
        become_engine();
        syscall(SYS_exit, 7);
    }
    EXPECT(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == 7);
}

CASE(signals_are_left_to_sigwait, AUX) {
    sigset_t set;
    become_engine();
    sigfillset(&set);
    sigdelset(&set, SIGALRM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    const int numbers[] = {SIGTERM, SIGUSR1, SIGURG, SIGRTMIN, SIGRTMAX};
    for (int i = 0; i < 5; i++) {
        kill(getpid(), numbers[i]);
        work_sleep(20000);
        EXPECT(sigwaitinfo(&set, NULL) == numbers[i]);
    }
}

CASE(descriptors_are_the_programs_alone, AUX) {
    int pipes[2];
    EXPECT(!pipe(pipes));
    become_engine();
    close(pipes[1]);
    EXPECT(poll(&(struct pollfd){.fd = pipes[0], .events = POLLIN}, 1, 5000) == 1);
    for (int fd = 3; fd < 256; fd++)
        close(fd);
    for (int fd = 3; fd < 20; fd++)
        EXPECT(open("/dev/null", O_RDONLY) == fd);
    EXPECT_MASK(actor_start(LIGHT)->tid, B);
    for (int fd = 3; fd < 20; fd++)
        EXPECT(!close(fd));
}

CASE(log_stays_out_of_a_file_that_took_stderrs_place, AUX " PLACE_LOG=debug") {
    struct stat data;
    close(STDERR_FILENO);
    EXPECT(open(built("."), O_TMPFILE | O_WRONLY, 0600) == STDERR_FILENO);
    become_engine();
    EXPECT_MASK(actor_start(LIGHT)->tid, B);
    EXPECT(!fstat(STDERR_FILENO, &data) && !data.st_size);
}

CASE(setuid_reaches_it, AUX) {
    become_engine();
    struct actor *helper = actor_start(LIGHT);
    EXPECT(!setuid(getuid()));
    EXPECT_MASK(helper->tid, B);
}

/* As setpriv does it. */
CASE(privileges_can_be_dropped_in_steps, AUX) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct caps[2];
    become_engine();
    if (prctl(PR_SET_KEEPCAPS, 1) || setresuid(61000, 61000, 61000))
        skip("needs root");
    EXPECT(!syscall(SYS_capget, &header, caps));
    caps->effective = caps->permitted;
    EXPECT(!syscall(SYS_capset, &header, caps) && !setresgid(61000, 61000, 61000));
}

CASE(it_keeps_no_capability_that_the_program_dropped, AUX) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct caps[2] = {{0}};
    if (geteuid())
        skip("needs root");
    become_engine();
    EXPECT(!syscall(SYS_capset, &header, caps));
    header.pid = await_library_thread();
    EXPECT(!syscall(SYS_capget, &header, caps) && !caps[0].permitted && !caps[1].permitted);
}

CASE(warning_survives_a_full_disk, "PLACE_LOG_FILE=/dev/full PLACE_THREADS=many",
     .any_stderr = true) {
    char said[400] = "";
    EXPECT(pread(STDERR_FILENO, said, sizeof said - 1, 0) > 0);
    EXPECT(strstr(said, "no space left; using stderr") && strstr(said, "PLACE_THREADS=many"));
}
