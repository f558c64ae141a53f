#include "shim/core/state.h"

#include "shim/base/kernel.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

_Thread_local struct local local;
_Thread_local _Atomic uint64_t *launch_counter;
struct state state;
struct settings settings;
struct placer placer;
struct team_record team_records[RUNTIME_COUNT];
pthread_mutex_t state_mutex = PTHREAD_MUTEX_INITIALIZER;

/* A handler that ran with our lock held could call exit, and join a thread that needs the lock to
 * end. Faults cannot be deferred, and neither can the two signals that glibc keeps for itself. */
#define SIGNAL(number) (UINT64_C(1) << ((number)-1))
static const uint64_t deferred_signals = ~(SIGNAL(SIGSEGV) | SIGNAL(SIGBUS) | SIGNAL(SIGSYS) |
                                           SIGNAL(SIGTRAP) | SIGNAL(32) | SIGNAL(33));

void state_lock(void) {
    pthread_mutex_lock(&state_mutex);
}

void state_unlock(void) {
    pthread_mutex_unlock(&state_mutex);
}

void state_reset_lock(void) {
    state_mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

bool state_is_foreign_child(void) {
    return state.phase == PHASE_ACTIVE && kernel_pid() != state.pid;
}

bool state_step_in(void) {
    if (state.phase != PHASE_ACTIVE || local.inside || state_is_foreign_child())
        return false;
    KERNEL(SYS_rt_sigprocmask, SIG_BLOCK, &deferred_signals, &local.saved_signals,
           sizeof deferred_signals);
    local.inside = true;
    local.saved_errno = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &local.saved_cancel);
    return true;
}

void state_step_out(void) {
    uint64_t saved_signals = local.saved_signals;
    errno = local.saved_errno;
    local.inside = false;
    pthread_setcancelstate(local.saved_cancel, NULL);
    KERNEL(SYS_rt_sigprocmask, SIG_SETMASK, &saved_signals, NULL, sizeof saved_signals);
}

bool state_enter(void) {
    if (!state_step_in())
        return false;
    state_lock();
    return true;
}

void state_leave(void) {
    state_unlock();
    state_step_out();
}

const char *state_executable(void) {
    static char path[PATH_LIMIT];
    if (!*path && readlink("/proc/self/exe", path, sizeof path - 1) < 0)
        *path = '\0';
    return path;
}
