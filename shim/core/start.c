#include "shim/core/start.h"

#include "shim/base/kernel.h"
#include "shim/base/log.h"
#include "shim/base/objects.h"
#include "shim/base/real.h"
#include "shim/core/board.h"
#include "shim/core/callers.h"
#include "shim/core/engine_affinity.h"
#include "shim/core/lifecycle.h"
#include "shim/core/own_thread.h"
#include "shim/core/requests.h"
#include "shim/core/self.h"
#include "shim/core/sites.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>

static bool init_placer(void) {
    state.pid = kernel_pid();
    return placer_init(&placer, &(struct placer_options){state.pid, &settings, NULL,
                                                         sizeof(struct preload_record),
                                                         &state_mutex, team_records});
}

/* The lock is not held across a fork: an allocator's own handlers would take their locks in the
 * other order. The child starts again instead, whatever the parent's threads were doing. The
 * parent's records and its reading of the machine stay mapped, shared and untouched. */
static bool restart(void) {
    bool enabled = requests_forget_trial(placer.enabled);
    bool runtime_reads_masks = placer.runtime_reads_masks, openmp_binds = placer.openmp_binds;
    struct team_limit steady = placer.decision.teams.steady;
    static struct teams inherited;
    memcpy(inherited.of, placer.teams.of, sizeof inherited.of);
    state_reset_lock();
    state.starts_begun = state.starts_done = 0;
    state.has_launched = false;
    own_thread_forget();
    sites_forget();
    memset(&placer, 0, sizeof placer);
    if (!init_placer())
        return false;
    placer.enabled = enabled;
    placer.runtime_reads_masks = runtime_reads_masks;
    placer.openmp_binds = openmp_binds;
    placer.teams = inherited;
    placer.decision.teams.steady = steady;
    self_record();
    return true;
}

static void after_fork_in_child(void) {
    objects_forget();
    callers_forget();
    board_forget();
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
        state.narrowings_told[id] = 0;
    launch_counter = NULL;
    local.self = NULL;
    local.ended = false;
    /* A fault's handler may fork from inside our code, whose frames are still on this stack. */
    bool usable = !local.inside && (state.phase == PHASE_ACTIVE || state.phase == PHASE_FORKED);
    state.phase = usable ? PHASE_FORKED : PHASE_INERT;
    state.pid = kernel_pid();
}

static bool is_chosen_process(void) {
    return text_glob(settings.process, text_basename(state_executable())) ||
           text_glob(settings.process, program_invocation_short_name) ||
           text_glob(settings.process, state_executable());
}

static bool runs_launcher(void) {
    char words[512] = "";
    files_read(AT_FDCWD, "/proc/self/cmdline", words, sizeof words - 2);
    return launcher_is_command(words);
}

/* Complains of settings that do not fit this machine, and turns them off. */
static void check_settings(void) {
    struct machine_cache *cache =
        *settings.sysroot ? machine_cache_new(&placer.allowed.cpus, 0) : NULL;
    if (cache && machine_cache_fill(cache, &settings, false)) {
        log_warn("PLACE_SYSROOT: %s; ignored", cache->fault);
        settings.sysroot = "";
    }
    settings_fit(&settings,
                 cache && *settings.sysroot ? &cache->machine.allowed : &placer.allowed.cpus,
                 log_complain);
    machine_cache_free(cache);
    placer.enabled = settings_any_on(&settings);
}

static bool start(void) {
    bool is_complete = real_find_all();
    /* Launch hooks look for their targets in an inert process too. */
    int error = pthread_atfork(engine_spawn_begin, engine_spawn_end, after_fork_in_child);
    /* Through /etc/ld.so.preload we are in setuid programs too, with the caller's environment. */
    if (getauxval(AT_SECURE) || !is_complete || !settings_present(environ))
        return false;
    log_start(&settings);
    settings_read(&settings, environ, MODE_OFF, log_complain);
    if (*settings.process && !is_chosen_process()) {
        log_info("PLACE_PROCESS does not match this program, so nothing is placed in it");
        return false;
    }
    if (error || !self_init(thread_exit) || !init_placer()) {
        log_warn("cannot start (no memory, thread key or CPU mask to be had); nothing is placed");
        return false;
    }
    /* systemd sets this. Its filters kill, and a hardened unit's has ~@resources. Those of
     * container engines return an error, so their processes are spared the fork. */
    if (text_variable(environ, "INVOCATION_ID"))
        kernel_probe_filter();
    log_check_file();
    check_settings();
    state.is_launcher = settings.count_mode && runs_launcher();
    return true;
}

BARE bool start_library(void) {
    enum phase phase = state.phase;
    /* Until the C library has started there is no environment, and a sanitizer may not be ready. */
    if (((phase == PHASE_UNSTARTED && environ) ||
         (phase == PHASE_FORKED && kernel_pid() == state.pid)) &&
        atomic_compare_exchange_strong(&state.phase, &phase, PHASE_STARTING)) {
        int saved_errno = errno, saved_cancel;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved_cancel);
        bool active = phase == PHASE_FORKED ? restart() : start();
        state.phase = active ? PHASE_ACTIVE : PHASE_INERT;
        pthread_setcancelstate(saved_cancel, NULL);
        errno = saved_errno;
    }
    return state.phase == PHASE_ACTIVE;
}

bool start_in_constructor(void) {
    state.constructed = true;
    if (!start_library())
        return false;
    /* Every Go program that can take a preload uses cgo, and exports this. */
    bool is_go = real_lookup(RTLD_DEFAULT, "_cgo_topofstack", NULL);
    if (!state_enter())
        return false;
    placer.runtime_reads_masks = is_go;
    placer.assume_engine = *settings.process;
    self_record();
    if (placer.assume_engine)
        placer_place(&placer);
    state_leave();
    return true;
}
