#include "shim/preload/own_loop.h"

#include "plan/base/clock.h"
#include "plan/base/files.h"
#include "shim/base/kernel.h"
#include "shim/base/log.h"
#include "shim/placer/peers.h"
#include "shim/placer/placer.h"
#include "shim/placer/sweep.h"
#include "shim/preload/control.h"
#include "shim/preload/sizing.h"
#include "shim/preload/state.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#define HURRIED_PERIOD (15 * NS_PER_MS)

enum {
    CALL_CLOSE_RANGE = 436, /* Linux 5.9 */
    RANGE_UNSHARE = 2,
    /* The thread shares no descriptor with its wakers, so they send a signal. This is the one that
     * glibc keeps for cancelling threads: no program uses it, and none is ever sent to a whole
     * process, so reading it takes nothing that was meant for someone else. */
    WAKE_SIGNAL = 32,
};

static _Atomic uint32_t released;
static _Atomic bool listening, stopping;

void watch_prepare(void) {
    released = false;
    listening = false;
    stopping = false;
}

void watch_release(void) {
    released = true;
    KERNEL(SYS_futex, &released, FUTEX_WAKE_PRIVATE, 1);
}

void watch_stop(pid_t tid) {
    stopping = true;
    if (listening)
        KERNEL(SYS_tgkill, state.pid, tid, WAKE_SIGNAL);
}

static void close_named(const char *name, void *listing) {
    /* The lowest free number, which the listing took, is closed by its owner. */
    if (text_number(name) != *(int *)listing)
        KERNEL(SYS_close, text_number(name));
}

/* In a shared table, a program that closes all descriptors could leave us holding one of its own. A
 * mere copy of the table would hold its pipes open. */
static long take_own_table(void) {
    if (!KERNEL(CALL_CLOSE_RANGE, 0, ~0U, RANGE_UNSHARE))
        return 0;
    long result = KERNEL(SYS_unshare, CLONE_FILES);
    int listing = 0;
    if (result)
        return result;
    KERNEL(SYS_close, listing);
    return files_list(AT_FDCWD, "/proc/thread-self/fd", close_named, &listing);
}

static int open_wake(void) {
    uint64_t signal = UINT64_C(1) << (WAKE_SIGNAL - 1);
    /* Nothing of ours may sit where a stray write to stdout or stderr would reach it. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        KERNEL(SYS_openat, AT_FDCWD, "/", O_PATH);
    long result = KERNEL(SYS_rt_sigprocmask, SIG_BLOCK, &signal, NULL, sizeof signal);
    return (int)(result ? result : KERNEL(SYS_signalfd4, -1, &signal, sizeof signal, 0));
}

static void sweep_until_stopped(int wake, bool (*keep_going)(void)) {
    int64_t period = settings.sweep_ms * NS_PER_MS;
    period = period > SHORTEST_SAMPLE ? period : SHORTEST_SAMPLE;
    int64_t next = clock_now() + period;
    sweep_adopt(false);
    for (listening = true; !stopping;) {
        control_wait(wake, next);
        if (stopping || clock_now() < next)
            continue;
        int64_t wait = sweep_run() ? HURRIED_PERIOD : period;
        if (sizing_measure() && wait > CROWDING_SHORTEST_WINDOW)
            wait = CROWDING_SHORTEST_WINDOW;
        next = clock_now() + (wait < period ? wait : period);
        /* Past glibc, which would run the exit handlers that the program chose to skip. */
        if (sweep_is_orphan())
            KERNEL(SYS_exit, 0);
        state_lock();
        bool more = keep_going();
        state_unlock();
        if (!more)
            return;
    }
}

void watch_run(bool (*keep_going)(void)) {
    KERNEL(SYS_prctl, PR_SET_NAME, "libplace");
    int wake = (int)take_own_table();
    if (!wake) {
        log_from_own_table();
        wake = open_wake();
    }
    while (!released)
        KERNEL(SYS_futex, &released, FUTEX_WAIT_PRIVATE, false);
    const char *fault = wake < 0 ? files_error(wake) : sweep_open();
    if (fault) {
        state_lock();
        decide_give_up("cannot watch the threads", fault);
        keep_going();
        state_unlock();
    } else {
        control_open();
        neighbours_open();
        sweep_until_stopped(wake, keep_going);
        listening = false;
        neighbours_close();
        control_close();
    }
    if (wake >= 0)
        sweep_close();
}
