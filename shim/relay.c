#include "shim/relay.h"

#include "plan/clock.h"
#include "plan/roles.h"
#include "shim/apply.h"
#include "shim/inherit.h"
#include "shim/kernel.h"
#include "shim/state.h"
#include "shim/sweeper.h"

#include <stdatomic.h>

enum {
    /* Then one takes the usual way, which reads its mask back and times the site. */
    RELAY_LENGTH = 99,
    /* A thread that is ahead of its creator waits about a second, as at the gate in life.c. */
    YIELD_LIMIT = 8,
    NAP_NS = 50000,
    NAP_LIMIT = 10000,
};

/* In the low bits of the record's address. With none, the record is ready for the next thread. */
enum {
    STARTING = 1, /* a creator has it, and with it the rest of `relay` */
    REVOKED = 2,  /* meanwhile, so that the creator must finish under the lock */
    GONE = 4,     /* meanwhile, the thread went ahead without the record */
    RUNNING = 8,  /* with STARTING, the creator is taking it in, and it may no longer go ahead */
    FLAGS = 15,
};

static struct {
    _Atomic uintptr_t turn; /* 0 if there is no relay */
    struct thread *creator;
    struct site *site;
    struct stack stack;
    unsigned creator_changes;
    int left;
    bool moves;                /* the record's mask is not the one that a thread inherits */
    _Atomic int64_t born, run; /* the last birth, and what the ended threads have used */
} relay;

/* The caller's part. An offer may have been revoked since. */
static _Thread_local enum { BYSTANDER, OFFERED, CREATING } part;

static struct thread *record_of(uintptr_t turn) {
    return (struct thread *)(turn & ~(uintptr_t)FLAGS);
}

static bool advance(const struct thread *child, uintptr_t from, uintptr_t to) {
    uintptr_t expected = (uintptr_t)child | from;
    return atomic_compare_exchange_strong(&relay.turn, &expected, (uintptr_t)child | to);
}

void relay_offer(const struct thread *model, const struct call *call) {
    bool moves = !cpuset_equal(&model->mask, &local.self->mask);
    /* The log tells of every move. */
    if (relay.turn || part == CREATING || model->stale || local.self->hands_off ||
        settings.log >= LOG_INFO || !facts_repeats(&model->facts, moves))
        return;
    struct thread *child = threads_reserve();
    if (!child)
        return;
    cpuset_copy(&child->mask, &model->mask);
    cpuset_copy(&child->facts.own, &model->facts.own);
    child->facts.handed_off = model->facts.handed_off;
    child->ever_moved = model->ever_moved;
    child->relayed = true;
    relay.creator = local.self;
    relay.creator_changes = local.self->changes;
    relay.site = threads_site(model);
    relay.stack = *sites_last_stack(call);
    relay.left = RELAY_LENGTH;
    relay.moves = moves;
    relay.born = model->born;
    relay.turn = (uintptr_t)child;
    part = OFFERED;
}

static void wind_up(struct thread *child, bool running) {
    facts_observe_relay(&relay.site->facts, relay.born, atomic_exchange(&relay.run, 0));
    if (!running) {
        threads_release(child);
        return;
    }
    threads_insert(child, child->tid, relay.site, relay.creator);
    threads_mark_hooked(child, child->handle);
    child->born = child->sampled = relay.born;
    apply_own_changed(child, false);
    roles_assign(&child->facts);
}

void relay_revoke(void) {
    uintptr_t turn = relay.turn;
    do {
        if (!turn || (turn & REVOKED))
            return;
    } while (
        !atomic_compare_exchange_weak(&relay.turn, &turn, turn & STARTING ? turn | REVOKED : 0));
    if (turn & STARTING)
        state.births_begun++;
    else
        wind_up(record_of(turn), turn & RUNNING);
}

/* Whoever took the lock in the middle of the start may have changed either thread's mask. */
static void catch_up(struct thread *child) {
    if (apply_verify(child) || inherit_at_birth(child, relay.creator, relay.creator_changes, NULL))
        apply_newborn(child);
    else
        apply_thread(child);
}

static void finish_under_lock(bool started) {
    bool adjust = false;
    if (state_enter()) {
        uintptr_t turn = atomic_fetch_or(&relay.turn, RUNNING);
        bool running = started && !(turn & GONE);
        wind_up(record_of(turn), running);
        if (running)
            catch_up(record_of(turn));
        relay.turn = 0;
        state.births_done++;
        adjust = running && sweeper_needs_adjusting();
        state_leave();
    }
    part = BYSTANDER;
    if (adjust)
        sweeper_adjust();
}

struct thread *relay_expect(const struct call *call, const pthread_attr_t *attributes) {
    if (part != OFFERED || local.inside)
        return NULL;
    part = CREATING;
    struct thread *child = record_of(relay.turn);
    if (!child || !advance(child, 0, STARTING)) {
        part = BYSTANDER;
        return NULL;
    }
    int64_t now = clock_now();
    if (relay.creator != local.self || now - relay.born >= HANDOFF_PACE ||
        !stack_repeats(&relay.stack, call) || inherit_is_overridden(attributes)) {
        finish_under_lock(false);
        return NULL;
    }
    relay.born = now;
    child->start = call->start;
    child->argument = call->argument;
    return child;
}

/* False if the creator is held up, as by a signal handler that is waiting for this thread. */
static bool await_creator(const struct thread *child) {
    for (int waits = 0;; waits++) {
        uintptr_t turn = relay.turn;
        if (record_of(turn) != child || !(turn & STARTING))
            return true;
        if (waits < YIELD_LIMIT)
            KERNEL(SYS_sched_yield);
        else if (waits < NAP_LIMIT || (turn & RUNNING))
            kernel_nap(NAP_NS);
        else if (advance(child, turn & FLAGS, (turn & FLAGS) | GONE))
            return false;
    }
}

/* As in life_begin, nothing that a sanitizer intercepts may be called here. */
void *relay_begin(void *child) {
    struct thread *thread = child;
    void *(*start)(void *) = thread->start, *argument = thread->argument;
    if (await_creator(thread))
        threads_bind(thread);
    return start(argument);
}

void relay_born(struct thread *child, pthread_t handle) {
    if (!(relay.turn & GONE)) {
        child->handle = handle;
        child->tid = threads_tid_of(handle);
        if (relay.moves)
            apply_relayed(child);
    }
    bool last = !--relay.left;
    if (advance(child, STARTING, RUNNING))
        part = last ? BYSTANDER : OFFERED;
    else
        finish_under_lock(true);
}

void relay_stillborn(void) {
    finish_under_lock(false);
}

bool relay_end(struct thread *thread) {
    int64_t life = clock_now() - relay.born;
    if (life < HANDOFF_PACE && relay.turn == ((uintptr_t)thread | RUNNING)) {
        relay.run += kernel_own_time(life);
        if (advance(thread, RUNNING, 0))
            return true;
    }
    if (state_enter())
        state_leave();
    return false;
}

bool relay_forget(void) {
    if (part == CREATING)
        return false;
    relay.turn = 0;
    return true;
}
