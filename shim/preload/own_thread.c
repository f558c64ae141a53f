#include "shim/preload/own_thread.h"

#include "plan/base/clock.h"
#include "plan/base/files.h"
#include "shim/base/kernel.h"
#include "shim/placer/allowed_cpus.h"
#include "shim/placer/placer.h"
#include "shim/preload/own_loop.h"
#include "shim/preload/start.h"
#include "shim/preload/state.h"

#include <errno.h>
#include <signal.h>

#define LINGER (1000 * NS_PER_MS)

enum {
    /* A process that keeps starting threads one at a time gets a thread that lingers instead. */
    PROMPT_STOPS = 2,
    STACK_SIZE = 1 << 20,
};

static struct sweeper {
    /* Held while starting or stopping. It is taken before the state's lock, never after. */
    pthread_mutex_t turn;
    pthread_t handle;
    /* The rest change under the state's lock. */
    pid_t tid; /* 0 once it has been joined */
    int starts, pauses;
    int64_t last_work;
    bool finished; /* it left by itself */
    _Atomic bool stays;
} sweeper = {.turn = PTHREAD_MUTEX_INITIALIZER};

void sweeper_forget(void) {
    sweeper = (struct sweeper){.turn = PTHREAD_MUTEX_INITIALIZER};
}

bool sweeper_is(pid_t tid) {
    return tid == sweeper.tid && !sweeper.finished;
}

/* A record on probation may be of the very thread that has just told us of its end. */
static bool has_work(void) {
    if (state.engine)
        return true;
    int count = 0;
    threads_each (thread)
        if (!thread->probation && (++count == 2 || thread->facts.pin >= 0 || thread->facts.called))
            return true;
    return false;
}

/* If it were the last thread, exit handlers would run on it, with none of the program's
 * descriptors. */
static bool may_run(void) {
    return settings.sweep_ms && start_is_constructed() && !state.given_up && !sweeper.pauses &&
           threads_hooked_count();
}

static bool must_stop(void) {
    return sweeper.tid &&
           (sweeper.finished || !may_run() || (!has_work() && sweeper.starts <= PROMPT_STOPS));
}

static bool must_start(void) {
    return !sweeper.tid && may_run() && has_work();
}

bool sweeper_stays(void) {
    return sweeper.stays;
}

bool sweeper_needs_adjusting(void) {
    bool stays = sweeper.tid && (state.engine || sweeper.starts > PROMPT_STOPS);
    /* Every ending thread reads this, and a store would take the line from its cache. */
    if (sweeper.stays != stays)
        sweeper.stays = stays;
    return must_stop() || must_start();
}

static bool keep_going(void) {
    if (has_work())
        sweeper.last_work = clock_now();
    sweeper.finished = state.given_up || clock_now() - sweeper.last_work > LINGER;
    if (sweeper.finished)
        bounds_set_sweeper(0);
    return !sweeper.finished;
}

static void *run(void *unused) {
    local.inside = true;
    local.self = NULL; /* start takes away any record that a hook has made for this thread */
    watch_run(keep_going);
    return unused;
}

/* The call goes through every hook, so that a sanitizer knows the thread; ours passes it on. */
static int create(void) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int error = pthread_create(&sweeper.handle, &attributes, run, NULL);
    pthread_attr_destroy(&attributes);
    /* glibc takes the program's thread-local storage out of the stack, and that may be larger. */
    return error == EINVAL ? pthread_create(&sweeper.handle, NULL, run, NULL) : error;
}

static void start(void) {
    sigset_t all, before;
    sigfillset(&all);
    watch_prepare();
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = create();
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    state_lock();
    if (error) {
        decide_give_up("cannot start a thread", files_error(error));
    } else {
        sweeper.tid = threads_tid_of(sweeper.handle);
        sweeper.starts++;
        sweeper.last_work = clock_now();
        sweeper.finished = false;
        /* A look-up by tid may have adopted it in the meantime. */
        if (threads_find(sweeper.tid))
            threads_remove(threads_find(sweeper.tid));
        bounds_set_sweeper(sweeper.tid);
        if (state.engine)
            decide_all();
    }
    state_unlock();
    watch_release();
}

static void stop(void) {
    state_lock();
    pid_t tid = sweeper.tid;
    int naps = sweeper.finished ? 10 : 1000; /* by now its tid may be another thread's */
    bounds_set_sweeper(0);
    state_unlock();
    watch_stop(tid);
    pthread_join(sweeper.handle, NULL);
    /* The join returns a moment before the kernel takes the thread out of the process. */
    while (naps-- > 0 && kernel_thread_time(tid) >= 0)
        kernel_nap(10000);
    state_lock();
    sweeper.tid = 0;
    state_unlock();
}

static bool locked(bool (*question)(void)) {
    state_lock();
    bool answer = question();
    state_unlock();
    return answer;
}

/* Only a caller that needs the result waits its turn: the holder may be inside malloc, whose lock
 * the caller may hold. The holder looks again after it lets go, so no request is lost. */
static void adjust(bool wait) {
    while ((wait || locked(sweeper_needs_adjusting)) &&
           !(wait ? pthread_mutex_lock : pthread_mutex_trylock)(&sweeper.turn)) {
        if (locked(must_stop))
            stop();
        else if (locked(must_start))
            start();
        pthread_mutex_unlock(&sweeper.turn);
        wait = false;
    }
}

void sweeper_adjust(void) {
    if (!state_step_in())
        return;
    adjust(false);
    state_step_out();
}

bool sweeper_pause(bool if_alone) {
    if (!state_enter())
        return false;
    bool running = sweeper.tid && (!if_alone || threads_hooked_count() == 1);
    sweeper.pauses += running;
    state_unlock();
    adjust(running);
    state_step_out();
    return running;
}

void sweeper_resume(void) {
    if (!state_enter())
        return;
    sweeper.pauses -= sweeper.pauses > 0;
    state_leave();
    sweeper_adjust();
}
