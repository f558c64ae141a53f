#include "shim/core/own_loop.h"

#include "shim/base/kernel.h"
#include "shim/base/log.h"
#include "shim/core/board.h"
#include "shim/core/control.h"
#include "shim/core/state.h"
#include "shim/placer/sweep.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    CALL_CLOSE_RANGE = 436, /* Linux 5.9 */
    RANGE_UNSHARE = 2,
    /* The thread shares no descriptor with those that wake it, so they send a signal. This is the
     * one that glibc keeps for cancelling threads: no program uses it, and it is never sent to a
     * whole process, so reading it takes nothing that was meant for someone else. */
    WAKE_SIGNAL = 32,
    /* Descriptors that a sweep or a request needs at one time, besides those that stay open. */
    WORKING_DESCRIPTORS = 4,
    /* A process in which nothing has run for so many sweeps is looked at less often. */
    SWEEPS_BEFORE_REST = 50,
};
#define RESTING_PERIOD (600 * NS_PER_MS)

static _Atomic uint32_t released;
static _Atomic bool listening, stopping;
static struct sweep sweep;

void own_loop_prepare(void) {
    released = false;
    listening = false;
    stopping = false;
}

void own_loop_release(void) {
    released = true;
    KERNEL(SYS_futex, &released, FUTEX_WAKE_PRIVATE, 1);
}

void own_loop_stop(pid_t tid) {
    stopping = true;
    if (listening)
        KERNEL(SYS_tgkill, state.pid, tid, WAKE_SIGNAL);
}

static void close_listed(const char *name, void *listing) {
    if (text_number(name) != *(int *)listing)
        KERNEL(SYS_close, text_number(name));
}

/* In a shared table, a program that closes all descriptors could leave us using a number that it
 * has since reopened. A mere copy of the table would hold its pipes open. */
static long take_own_descriptor_table(void) {
    if (!KERNEL(CALL_CLOSE_RANGE, 0, ~0U, RANGE_UNSHARE))
        return 0;
    long result = KERNEL(SYS_unshare, CLONE_FILES);
    if (result)
        return result;
    int listing = 0; /* once closed, the lowest free number, which the listing takes */
    KERNEL(SYS_close, listing);
    return files_list(AT_FDCWD, "/proc/thread-self/fd", close_listed, &listing);
}

/* Waits, if RLIMIT_NOFILE is too low for our descriptors, until the program raises it. */
static void await_descriptors(void) {
    for (;;) {
        long fd = KERNEL(SYS_fcntl, 0, F_DUPFD, STDERR_FILENO + 3 + WORKING_DESCRIPTORS);
        if (fd >= 0)
            KERNEL(SYS_close, fd);
        if (stopping || (fd != -EINVAL && fd != -EMFILE))
            return;
        state_lock();
        placer_note_shortage(&placer, "cannot watch the threads", EMFILE);
        state_unlock();
        kernel_nap(50 * NS_PER_MS);
    }
}

/* A descriptor that is readable once own_loop_stop has been called, or -errno. */
static int open_wake(void) {
    uint64_t signal = UINT64_C(1) << (WAKE_SIGNAL - 1);
    /* Nothing of ours may have a number where a stray write to stdout or stderr would reach it. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        KERNEL(SYS_openat, AT_FDCWD, "/", O_PATH);
    await_descriptors();
    long result = KERNEL(SYS_rt_sigprocmask, SIG_BLOCK, &signal, NULL, sizeof signal);
    return (int)(result ? result : KERNEL(SYS_signalfd4, -1, &signal, sizeof signal, 0));
}

/* The program's last thread may end by a bare system call, without telling us. */
static void exit_if_orphaned(void) {
    struct task_stat main;
    if (process_count_threads(&placer.process) == 2 &&
        process_stat(&placer.process, state.pid, &main) && main.state == 'Z')
        /* The last thread's status is the process's. glibc would run the handlers that it skipped.
         */
        KERNEL(SYS_exit, main.exit_status);
}

static int64_t sweep_once(int64_t period) {
    bool hurry = sweep_run(&sweep);
    board_follow(&sweep.peers, sweep.demand);
    bool rests = sweep.still >= SWEEPS_BEFORE_REST;
    if (rests || sweep.count % 10 == 0)
        exit_if_orphaned();
    if (rests)
        return clock_now() + MAX(period, RESTING_PERIOD);
    int64_t wait = hurry ? SWEEP_HURRIED_PERIOD : period;
    if (sweep.wants_window)
        wait = MIN(wait, CROWDING_SHORTEST_WINDOW);
    return clock_now() + MIN(wait, period);
}

static void sweep_until_stopped(int wake, bool (*keep_going)(void)) {
    int64_t period = settings.sweep_ms * NS_PER_MS;
    period = MAX(period, SHORTEST_SAMPLE);
    int64_t next = clock_now() + period;
    sweep_find_threads(&sweep, false);
    listening = true;
    for (bool more = true; more && !stopping;) {
        control_wait(&sweep, wake, next);
        if (stopping || clock_now() < next)
            continue;
        next = sweep_once(period);
        state_lock();
        more = keep_going();
        state_unlock();
    }
    listening = false;
}

static const char *explain(int error) {
    if (error == -ESRCH)
        return "/proc is another pid namespace's";
    return error == -ENOENT ? "/proc is not mounted" : files_error(error);
}

void own_loop_run(bool (*keep_going)(void)) {
    KERNEL(SYS_prctl, PR_SET_NAME, "libplace");
    int wake = (int)take_own_descriptor_table();
    while (!released)
        KERNEL(SYS_futex, &released, FUTEX_WAIT_PRIVATE, false);
    if (!wake) {
        log_from_own_table();
        wake = open_wake();
    }
    int error = wake < 0 ? wake : sweep_open(&sweep, &placer);
    if (!error) {
        control_open();
        sweep_until_stopped(wake, keep_going);
        board_leave();
        control_close();
    } else if (!stopping) {
        state_lock();
        placer_fail(&placer, "cannot watch the threads", explain(error));
        keep_going();
        state_unlock();
    }
    if (wake >= 0)
        sweep_close(&sweep);
}
