#include "shim/preload/engine_affinity.h"

#include "plan/threads/roles.h"
#include "shim/base/kernel.h"
#include "shim/base/objects.h"
#include "shim/placer/affinity.h"
#include "shim/placer/allowed_cpus.h"
#include "shim/placer/placer.h"
#include "shim/preload/own_thread.h"
#include "shim/preload/start.h"
#include "shim/preload/state.h"

static struct thread *find(struct target target) {
    if (target.handle)
        return pthread_equal(*target.handle, pthread_self()) ? threads_self()
                                                             : threads_find_handle(*target.handle);
    if (!target.tid || target.tid == kernel_tid())
        return threads_self();
    struct thread *thread = threads_find(target.tid);
    if (thread)
        return thread->hooked || kernel_thread_time(target.tid) >= 0 ? thread : NULL;
    return target.tid > 0 ? threads_adopt(target.tid) : NULL;
}

struct choice choices_begin(struct target target) {
    struct choice choice = {0};
    if (!state_enter()) {
        if (start_is_active() && state_foreign())
            local.chose_in = kernel_pid();
        return choice;
    }
    if ((choice.thread = find(target))) {
        choice.id = choice.thread->facts.id;
        choice.thread->hands_off++;
    }
    state_leave();
    return choice;
}

static void record_choice(struct thread *thread) {
    struct facts *facts = &thread->facts;
    if (!apply_read(thread->tid, &thread->mask))
        return;
    thread->changes++;
    /* Setting what we told it that it has is putting things back, and no choice. */
    bool echo = thread->asked && cpuset_equal(&thread->mask, &facts->own);
    bool all = cpuset_within(bounds_allowed(), &thread->mask),
         shown = !all && decide_is_shown(&thread->mask);
    facts->own = shown ? *bounds_allowed() : thread->mask;
    apply_own_changed(thread, echo ? facts->chosen : !all && !shown);
    thread->ever_moved |= thread->moved;
    thread->asked = thread->probation = false;
    if (facts->pin < 0 || facts->pin_lasting)
        return;
    if (thread == local.self)
        local.launches = NULL;
    /* With no sweep to wait for, only the main thread's pin may be an OpenMP probe. */
    facts->pin_lasting = !settings.sweep_ms && !facts->main;
}

void choices_end(struct choice choice, bool succeeded) {
    if (!choice.thread || !state_enter())
        return;
    struct thread *thread = choice.thread;
    if (thread->facts.id == choice.id) {
        thread->hands_off--;
        if (succeeded)
            record_choice(thread);
        if (settings.sweep_ms)
            apply_thread(thread);
        else
            decide_all();
    }
    bool adjust = sweeper_needs_adjusting();
    state_leave();
    if (adjust)
        sweeper_adjust();
}

void choices_answer(struct target target, void *mask, size_t size) {
    if (!state_enter())
        return;
    struct thread *thread = find(target);
    if (thread && (apply_verify(thread) || thread->hands_off)) {
        const struct cpuset *shown =
            cpuset_within(bounds_allowed(), &thread->facts.own) ? decide_shown_cpus() : NULL;
        if (shown || !thread->hands_off || thread->moved)
            cpuset_export(shown ? shown : &thread->facts.own, mask, size);
        thread->asked = true;
    }
    state_leave();
}

/* Other libraries may size an array by the count and index it by CPU number, as ROCm's libhsakmt
 * does. */
static bool sizes_a_pool(const void *caller) {
    struct object object;
    return objects_find(&object, (uintptr_t)caller) &&
           (!*object.path || roles_sizes_pool(text_basename(object.path)));
}

long choices_count(long real, const void *caller) {
    if (!start_is_active() || !settings.count_mode || !sizes_a_pool(caller) || !state_enter())
        return real;
    const struct cpuset *shown = decide_shown_cpus();
    long count = shown ? cpuset_count(shown) : real;
    state_leave();
    return count;
}
