#include "shim/preload/lifecycle.h"

#include "plan/base/clock.h"
#include "plan/base/files.h"
#include "plan/threads/roles.h"
#include "shim/base/kernel.h"
#include "shim/inherit.h"
#include "shim/placer/affinity.h"
#include "shim/placer/placer.h"
#include "shim/preload/own_thread.h"
#include "shim/preload/sizing.h"
#include "shim/preload/state.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdatomic.h>

enum { GATE_CLOSED, GATE_WAITING, GATE_OPEN };

static bool make_pin_last(struct thread *thread) {
    bool news = thread->facts.pin >= 0 && !thread->facts.pin_lasting;
    thread->facts.pin_lasting = thread->facts.pin >= 0;
    return news;
}

/* All that can wait is left to life_born, which runs while the kernel is waking the new thread. */
bool life_expect(struct birth *birth, const struct call *call) {
    if (local.inside)
        return false;
    if (!(local.self && local.self->cradle) && state_enter()) {
        if (threads_self())
            local.self->cradle = threads_reserve();
        state_leave();
    }
    struct thread *self = local.self;
    if (!self || !self->cradle)
        return false;
    *birth = (struct birth){call, self->cradle, self->changes};
    self->cradle = NULL;
    birth->child->start = call->start;
    birth->child->argument = call->argument;
    state.births_begun++;
    return true;
}

/* False if the creator is held up, as by a signal handler that is waiting for this thread. */
static bool pass_gate(struct thread *thread) {
    static const struct timespec patience = {.tv_sec = 1};
    uint32_t closed = GATE_CLOSED;
    atomic_compare_exchange_strong(&thread->gate, &closed, GATE_WAITING);
    while (thread->gate != GATE_OPEN)
        if (KERNEL(SYS_futex, &thread->gate, FUTEX_WAIT_PRIVATE, GATE_WAITING, &patience) ==
                -ETIMEDOUT &&
            !atomic_exchange(&thread->claimed, true))
            return false;
    return true;
}

/* The creator sets the mask, not the thread itself: it would overwrite what its creator sets next,
 * and would first need a turn on the spinning host's CPU. A sanitizer in front of us has not met
 * this thread yet, so nothing that it intercepts may be called here. */
void *life_begin(void *child) {
    struct thread *thread = child;
    void *(*start)(void *) = thread->start, *argument = thread->argument;
    if (pass_gate(thread) && thread->hooked)
        threads_bind(thread);
    return start(argument);
}

static void take_in(const struct birth *birth, pthread_t handle, const pthread_attr_t *attributes) {
    struct thread *child = birth->child, *creator = local.self;
    threads_insert(child, threads_tid_of(handle), sites_identify(birth->call), creator);
    threads_mark_hooked(child, handle);
    bool news = make_pin_last(creator);
    bool as_believed = inherit_at_birth(child, creator, birth->creator_changes, attributes);
    roles_assign(&child->facts);
    child->times_its_wait =
        creator->facts.called && child->facts.role == ROLE_WORKER && settings.sweep_ms;
    if (news || facts_pinned(&child->facts) ||
        (state.engine && (seats_wanted(&child->facts) || !decide_is_current())))
        decide_all();
    else
        (as_believed ? apply_newborn : apply_thread)(child);
    state.births_done++;
}

/* By the time of the wake the record may serve another thread, which checks and sleeps again. */
static void open_gate(struct thread *child) {
    if (atomic_exchange(&child->gate, GATE_OPEN) == GATE_WAITING)
        KERNEL(SYS_futex, &child->gate, FUTEX_WAKE_PRIVATE, 1);
}

void life_born(const struct birth *birth, pthread_t handle, const pthread_attr_t *attributes) {
    if (!state_enter()) {
        open_gate(birth->child);
        return;
    }
    if (atomic_exchange(&birth->child->claimed, true)) {
        state_leave();
        life_stillborn(birth); /* it went ahead without us, and the sweep will find it */
        return;
    }
    take_in(birth, handle, attributes);
    if (!local.self->cradle)
        local.self->cradle = threads_reserve();
    /* An allocator starts its threads with its own locks held, and starting ours would call it. */
    bool adjust = sweeper_needs_adjusting() && birth->child->facts.origin != ORIGIN_SERVICE;
    state_unlock();
    open_gate(birth->child);
    state_step_out();
    if (adjust)
        sweeper_adjust();
}

void life_stillborn(const struct birth *birth) {
    if (!state_enter())
        return;
    threads_release(birth->child);
    state.births_done++;
    state_leave();
}

static int64_t read_own_wait(void) {
    char buffer[96];
    int saved_errno = errno;
    int64_t run, wait;
    bool known = files_read(AT_FDCWD, "/proc/thread-self/schedstat", buffer, sizeof buffer) > 0 &&
                 procfs_schedstat(buffer, &run, &wait);
    errno = saved_errno;
    return known ? wait : 0;
}

static void bury(struct thread *thread) {
    if (thread->times_its_wait)
        sizing_add_load(false, thread->last_run - thread->run,
                        thread->last_wait > thread->wait ? thread->last_wait - thread->wait : 0);
    /* With no sweep to undo it, a site's lightness must not narrow its next thread. */
    if (settings.sweep_ms)
        facts_observe_exit(&thread->facts, thread->ended, thread->ended - thread->born,
                           thread->last_run);
    threads_remove(thread);
}

void life_bury_departed(void) {
    for (struct thread *thread = threads_take_departed(), *next; thread; thread = next) {
        next = thread->next_departed;
        thread->hooked = false;
        bury(thread);
    }
}

/* Someone may be waiting to join, so where the end calls for no action it takes no lock. */
void life_end(void *record) {
    struct thread *thread = record;
    if (thread != local.self)
        return;
    local.launches = &local.unwatched_launches;
    local.ended = true;
    local.self = NULL;
    team_count_calls_in(NULL);
    thread->ended = clock_now();
    thread->last_run = kernel_own_time(thread->ended - thread->born);
    /* The file costs as much as the thread's start, and one that ran throughout has not waited. */
    if (thread->times_its_wait && thread->ended - thread->born - thread->last_run > NS_PER_MS)
        thread->last_wait = read_own_wait();
    if ((sweeper_stays() && threads_depart(thread)) || !state_enter())
        return;
    bool seated = thread->facts.seat >= 0;
    bury(thread);
    if (seated && !settings.sweep_ms)
        decide_all();
    bool adjust = sweeper_needs_adjusting();
    state_leave();
    if (adjust)
        sweeper_adjust();
}

void life_launch(void) {
    local.launches = &local.unwatched_launches;
    if (!state_enter())
        return;
    struct thread *self = threads_self();
    if (self) {
        local.launches = &self->launches;
        self->facts.launched = self->facts.launching = true;
        make_pin_last(self);
        decide_all();
    }
    state_leave();
    sweeper_adjust();
}

void life_call_runtime(void) {
    team_count_calls_in(NULL);
    if (!state_enter())
        return;
    struct thread *self = threads_self();
    if (self) {
        team_count_calls_in(&self->calls);
        self->facts.called = true;
        self->facts.uncalled_for = 0;
        decide_all();
    }
    state_leave();
    sweeper_adjust();
}
