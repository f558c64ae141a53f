#include "shim/preload/start.h"

#include "shim/base/kernel.h"
#include "shim/base/log.h"
#include "shim/base/objects.h"
#include "shim/base/real.h"
#include "shim/placer/affinity.h"
#include "shim/placer/allowed_cpus.h"
#include "shim/placer/machine_cache.h"
#include "shim/placer/placer.h"
#include "shim/preload/own_thread.h"
#include "shim/preload/sizing.h"
#include "shim/preload/state.h"
#include "shim/teams/runtimes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>

static _Atomic enum { UNSTARTED, STARTING, INERT, ACTIVE } phase;
static atomic_bool constructed;
static bool launcher;
static char executable[PATH_LIMIT];

bool start_is_constructed(void) {
    return constructed;
}

const char *start_executable(void) {
    if (!*executable && readlink("/proc/self/exe", executable, sizeof executable - 1) < 0)
        *executable = '\0';
    return executable;
}

bool start_is_launcher(void) {
    return launcher;
}

static bool runs_launcher(void) {
    char words[512] = "";
    files_read(AT_FDCWD, "/proc/self/cmdline", words, sizeof words - 2);
    return launcher_is_command(words);
}

/* The lock is not held across a fork: an allocator's own handlers would take their locks in the
 * other order. The child starts afresh instead, whatever the parent's threads were doing. */
static void before_fork(void) {
    apply_lend();
    objects_before_fork();
}

static void after_fork_in_parent(void) {
    objects_after_fork(false);
    apply_reclaim();
}

static void after_fork_in_child(void) {
    int saved_errno = errno;
    objects_after_fork(true);
    local.launches = NULL;
    local.self = NULL;
    local.ended = false;
    runtimes_forget();
    /* A fault's handler may fork from inside our code, whose frames are still on this stack. */
    if (local.inside || phase != ACTIVE) {
        phase = INERT;
        return;
    }
    state_lock_afresh(); /* an earlier handler may have started a thread */
    state = (struct state){
        .pid = kernel_pid(), .enabled = state.enabled, .switched_on = state.switched_on};
    sizing_forget();
    sweeper_forget();
    world_forget();
    decide_forget();
    sites_forget();
    threads_forget();
    if (bounds_start())
        threads_self();
    else
        phase = INERT;
    state_unlock();
    errno = saved_errno;
}

static bool is_chosen_process(void) {
    return text_glob(settings.process, text_basename(start_executable())) ||
           text_glob(settings.process, program_invocation_short_name) ||
           text_glob(settings.process, executable);
}

static bool start(void) {
    real_find_all();
    /* Launch hooks look for their targets in an inert process too. */
    int error = pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    if (!settings_present(environ))
        return false;
    state.pid = kernel_pid();
    log_start();
    settings_read(&settings, environ, MODE_OFF, log_complain);
    if (*settings.process && !is_chosen_process())
        return false;
    if (error || !threads_start() || !bounds_start()) {
        log_warn("cannot start (no memory, thread key or CPU mask to be had); nothing is placed");
        return false;
    }
    log_check_file();
    world_check_settings();
    sizing_start();
    launcher = settings.count_mode && runs_launcher();
    state.enabled = settings_place(&settings) || settings.threads_mode;
    state.engine = *settings.process;
    return true;
}

BARE bool start_is_active(void) {
    __typeof__((void)0, phase) unstarted = UNSTARTED;
    /* Until the C library has started there is no environment, and a sanitizer may not be ready. */
    if (phase == UNSTARTED && environ &&
        atomic_compare_exchange_strong(&phase, &unstarted, STARTING)) {
        int saved_errno = errno, saved_cancel;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved_cancel);
        phase = start() ? ACTIVE : INERT;
        pthread_setcancelstate(saved_cancel, NULL);
        errno = saved_errno;
    }
    return phase == ACTIVE;
}

__attribute__((constructor)) static void construct(void) {
    constructed = true;
    if (!state_enter())
        return;
    threads_self();
    if (state.engine)
        decide_all();
    state_leave();
    runtimes_attach_linked();
    sweeper_adjust();
}
