#include "shim/preload/state.h"

#include "shim/base/kernel.h"
#include "shim/preload/lifecycle.h"
#include "shim/preload/start.h"

#include <errno.h>
#include <signal.h>

_Thread_local struct local local;
struct state state;
struct settings settings;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* A handler that ran with our lock held could call exit, and join a thread that needs the lock to
 * end. Faults cannot wait, and neither can the two signals that glibc keeps for itself. */
#define SIGNAL(number) (UINT64_C(1) << ((number)-1))
static const uint64_t deferred_signals = ~(SIGNAL(SIGSEGV) | SIGNAL(SIGBUS) | SIGNAL(SIGSYS) |
                                           SIGNAL(SIGTRAP) | SIGNAL(32) | SIGNAL(33));

void state_lock(void) {
    pthread_mutex_lock(&lock);
    life_bury_departed();
}

void state_unlock(void) {
    pthread_mutex_unlock(&lock);
}

void state_lock_afresh(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
}

bool state_foreign(void) {
    return kernel_pid() != state.pid;
}

bool state_step_in(void) {
    if (!start_is_active() || local.inside || state_foreign())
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
