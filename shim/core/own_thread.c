#include "shim/core/own_thread.h"

#include "shim/base/kernel.h"
#include "shim/base/real.h"
#include "shim/core/own_loop.h"
#include "shim/core/state.h"

#include <errno.h>
#include <signal.h>

/* After a few starts in quick succession, the thread waits this long for new work before it ends.
 * Otherwise a process that starts threads one at a time would start ours each time too. */
#define LINGER (1000 * NS_PER_MS)
enum { STARTS_BEFORE_LINGERING = 2, STACK_SIZE = 1 << 20 };

static struct own_thread {
    /* Held while starting or stopping. It is taken before the state's lock, never after. */
    pthread_mutex_t adjusting;
    pthread_t handle;
    /* The rest change under the state's lock. */
    pid_t tid; /* 0 once it has been joined */
    int starts, pauses;
    int64_t started_at, last_work;
    bool finished; /* it has ended by itself */
} own = {.adjusting = PTHREAD_MUTEX_INITIALIZER};

void own_thread_forget(void) {
    own = (struct own_thread){.adjusting = PTHREAD_MUTEX_INITIALIZER};
}

/* A team that we have cut to one thread has no workers, but still has to hear of a higher limit and
 * to answer placectl. That does not hold for a pool which a BLAS keeps however narrow its calls
 * are. Such a pool ends for a fork, and then our thread has to be gone too. */
static bool has_cut_team(void) {
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++) {
        const struct runtime *runtime = &runtime_table[id];
        const struct team *team = &placer.teams.of[id];
        bool is_narrowed =
            team_has_width(team) &&
            (team->levers.count == LEVER_LIVE || placer.decision.teams.live.threads < team->count);
        if (runtime->is_engine ? is_narrowed || team->count < team->unfitted
                               : is_narrowed && runtime->on_openmp)
            return true;
    }
    return false;
}

static bool has_runtime(void) {
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
        if (placer.teams.of[id].loaded)
            return true;
    return false;
}

/* A program can notice our thread, so it runs only in one that we recognise or were asked to place.
 * An unconfirmed record may be of the very thread that has just reported its exit. */
static bool has_work(void) {
    bool always_places = settings.places_any_program || placer.uses_gpu;
    if (!always_places && !has_runtime())
        return false;
    if ((always_places && placer.decision.engine) || placer.table.dormant.count || has_cut_team())
        return true;
    int count = 0;
    records_each (record, &placer.table.awake) {
        bool is_pinned = always_places && record->thread.affinity.pin >= 0;
        if (!record->unconfirmed && (++count == 2 || is_pinned || record->kernel.moved))
            return true;
    }
    return false;
}

/* If it were the last thread, exit handlers would run on it, with none of the program's
 * descriptors. */
static bool may_run(void) {
    return settings.sweep_ms && state.constructed && !placer.failed && !own.pauses &&
           placer.table.reporting_count;
}

static bool must_stop(void) {
    return own.tid &&
           (own.finished || !may_run() || (!has_work() && own.starts <= STARTS_BEFORE_LINGERING));
}

static bool must_start(void) {
    return !own.tid && may_run() && has_work();
}

bool own_thread_needs_adjusting(void) {
    return must_stop() || must_start();
}

static bool keep_going(void) {
    if (has_work())
        own.last_work = clock_now();
    own.finished = placer.failed || clock_now() - own.last_work > LINGER;
    if (own.finished)
        allowed_set_probe(&placer.allowed, 0);
    return !own.finished;
}

static void *run(void *unused) {
    local.inside = true;
    local.self = NULL; /* start() removes any record that a hook has made for this thread */
    own_loop_run(keep_going);
    return unused;
}

static int create(void) {
    __typeof__(&pthread_create) create_thread = real_outermost_pthread_create();
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int error = create_thread(&own.handle, &attributes, run, NULL);
    pthread_attr_destroy(&attributes);
    /* glibc takes the program's thread-local storage out of the stack, and that may be larger. */
    return error == EINVAL ? create_thread(&own.handle, NULL, run, NULL) : error;
}

static void start(void) {
    sigset_t all, before;
    sigfillset(&all);
    own_loop_prepare();
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = create();
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    state_lock();
    if (error) {
        placer_fail(&placer, "cannot start a thread", files_error(error));
    } else {
        own.tid = kernel_tid_of(own.handle);
        own.starts = clock_now() - own.started_at < LINGER ? own.starts + 1 : 1;
        own.started_at = own.last_work = clock_now();
        own.finished = false;
        /* A look-up by tid may have added it in the meantime. */
        struct record *record = table_find(&placer.table, own.tid);
        if (record)
            table_remove(&placer.table, record);
        allowed_set_probe(&placer.allowed, own.tid);
        if (placer.decision.engine)
            placer_place(&placer);
    }
    state_unlock();
    own_loop_release();
}

static void stop(void) {
    state_lock();
    pid_t tid = own.tid;
    int naps = own.finished ? 10 : 1000; /* if it ended long ago, its tid may be another thread's */
    state_unlock();
    own_loop_stop(tid);
    pthread_join(own.handle, NULL);
    /* The join returns a moment before the kernel takes the thread out of the process. */
    while (naps-- > 0 && kernel_thread_time(tid) >= 0)
        kernel_nap(10000);
    state_lock();
    allowed_set_probe(&placer.allowed, 0);
    own.tid = 0;
    state_unlock();
}

static bool ask_locked(bool (*question)(void)) {
    state_lock();
    bool answer = question();
    state_unlock();
    return answer;
}

/* Only a caller that needs the result waits for another that is adjusting: that one may be inside
 * malloc, whose lock the caller may hold. It checks again afterwards, so no request is lost. */
static void adjust(bool wait) {
    while ((wait || ask_locked(own_thread_needs_adjusting)) &&
           !(wait ? pthread_mutex_lock : pthread_mutex_trylock)(&own.adjusting)) {
        if (ask_locked(must_stop))
            stop();
        else if (ask_locked(must_start))
            start();
        pthread_mutex_unlock(&own.adjusting);
        wait = false;
    }
}

void own_thread_adjust(void) {
    if (!state_step_in())
        return;
    adjust(false);
    state_step_out();
}

bool own_thread_pause(bool if_alone) {
    if (!state_enter())
        return false;
    bool running = own.tid && (!if_alone || placer.table.reporting_count == 1);
    own.pauses += running;
    state_unlock();
    adjust(running);
    state_step_out();
    return running;
}

void own_thread_resume(void) {
    if (!state_enter())
        return;
    own.pauses -= own.pauses > 0;
    state_leave();
    own_thread_adjust();
}
