#include "shim/placer/affinity.h"

#include "plan/base/clock.h"
#include "plan/base/files.h"
#include "shim/base/kernel.h"
#include "shim/base/log.h"
#include "shim/inherit.h"
#include "shim/placer/allowed_cpus.h"
#include "shim/placer/placer.h"
#include "shim/placer/report.h"
#include "shim/preload/start.h"
#include "shim/preload/state.h"

#include <errno.h>

/* Static, since a hook may run on a 16 KiB stack. */
static struct cpuset wanted_mask, present_mask;

bool apply_read(pid_t tid, struct cpuset *mask) {
    return cpuset_import(mask, KERNEL(SYS_sched_getaffinity, tid, sizeof mask->words, mask->words));
}

static long write_mask(pid_t tid, const struct cpuset *mask) {
    return KERNEL(SYS_sched_setaffinity, tid, cpuset_size(mask), mask->words);
}

bool apply_verify(const struct thread *thread) {
    return !apply_read(thread->tid, &present_mask) || cpuset_equal(&present_mask, &thread->mask);
}

static void move(struct thread *thread, const struct cpuset *mask) {
    /* One that does not report its end may be gone, and its tid another process's. */
    if (!thread->hooked && kernel_thread_time(thread->tid) < 0)
        return;
    thread->ever_moved = true;
    long result = write_mask(thread->tid, mask);
    if (!result) {
        cpuset_copy(&thread->mask, mask);
        thread->changes++;
    } else if (result == -EINVAL) {
        bounds_doubt(); /* the CPUs may have gone since we last looked */
    } else if (result != -ESRCH) {
        log_warn_once("cannot set a thread's CPUs (%s); such threads stay where they are",
                      files_error((int)result));
    }
    thread->moved = !cpuset_equal(&thread->mask, &thread->facts.own);
    if (thread->moved)
        inherit_remember(thread);
}

/* The kernel has queued a pinned creator's child on the creator's CPU, and a wider mask alone
 * leaves it there until the next load balance: milliseconds, and much of a prefill
 * thread's life. */
static void send_off(struct thread *thread, const struct cpuset *wanted) {
    int birthplace = cpuset_single(&thread->mask);
    /* The last of a crew that fills the machine is in the right place already. */
    if (!cpuset_has(wanted, birthplace) || thread->facts.site->live >= cpuset_count(wanted))
        return;
    cpuset_copy(&present_mask, wanted);
    cpuset_remove(&present_mask, birthplace);
    if (!write_mask(thread->tid, &present_mask))
        cpuset_copy(&thread->mask, &present_mask);
}

static void settle(struct thread *thread, bool newborn) {
    if (thread->hands_off || thread->probation)
        return;
    struct decision decision = decide_thread(thread);
    bool same = decision.kind == thread->kind && decision.seat == thread->seat &&
                decision.epoch == thread->epoch;
    unsigned changes = thread->changes;
    if (!same || thread->stale) {
        masks_make(&wanted_mask, decision.layout, &thread->facts, decision.kind);
        if (!cpuset_equal(&wanted_mask, &thread->mask)) {
            if (!newborn && !apply_verify(thread)) {
                thread->stale = true;
                bounds_disturbed(thread);
                return;
            }
            if (newborn && decision.kind != MASK_OWN)
                send_off(thread, &wanted_mask);
            move(thread, &wanted_mask);
        }
        thread->stale = false;
        thread->kind = decision.kind;
        thread->seat = decision.seat;
        thread->epoch = decision.epoch;
        thread->facts.narrowed = decision.kind == MASK_SPARE;
    }
    report_thread(thread, changes != thread->changes);
}

void apply_thread(struct thread *thread) {
    settle(thread, false);
}

void apply_newborn(struct thread *thread) {
    settle(thread, true);
}

void apply_own_changed(struct thread *thread, bool chosen) {
    struct facts *facts = &thread->facts;
    int pin = chosen ? cpuset_single(&facts->own) : -1;
    if (pin != facts->pin) {
        facts->pin_lasting = false;
        thread->pinned_since = clock_now();
    }
    facts->pin = pin;
    facts->chosen = chosen;
    thread->stale = true;
    thread->moved = !cpuset_equal(&thread->mask, &facts->own);
}

void apply_to_sweeper(pid_t tid, const struct cpuset *wanted, struct cpuset *got) {
    write_mask(tid, wanted);
    apply_read(tid, got);
}

/* A vfork child shares its parent's memory, so it may read the record but must write nothing. */
static void restore_in_child(void) {
    const struct thread *self = local.self;
    if (self && self->ever_moved && local.chose_in != kernel_pid())
        write_mask(0, &self->facts.own);
}

void apply_lend(void) {
    if (!state_enter()) {
        if (start_is_active() && state_foreign())
            restore_in_child();
        return;
    }
    struct thread *self = threads_self();
    if (self && !self->hands_off++ && self->moved && apply_verify(self)) {
        move(self, &self->facts.own);
        self->stale = true;
    }
    state_leave();
}

void apply_reclaim(void) {
    if (!state_enter())
        return;
    if (local.self && local.self->hands_off && !--local.self->hands_off)
        apply_thread(local.self);
    state_leave();
}
