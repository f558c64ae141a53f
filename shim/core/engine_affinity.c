#include "shim/core/engine_affinity.h"

#include "plan/cpus/shown.h"
#include "plan/threads/libraries.h"
#include "shim/base/cgroup.h"
#include "shim/base/kernel.h"
#include "shim/base/objects.h"
#include "shim/core/own_thread.h"
#include "shim/core/self.h"

static struct record *find(struct target target) {
    if (target.handle)
        return pthread_equal(*target.handle, pthread_self()) ? self_record()
                                                             : self_find_handle(*target.handle);
    if (!target.tid || target.tid == kernel_tid())
        return self_record();
    struct record *record = table_find(&placer.table, target.tid);
    if (record)
        return record->reports_exit || kernel_thread_time(target.tid) >= 0 ? record : NULL;
    return target.tid > 0 ? placer_add_found(&placer, target.tid) : NULL;
}

struct pending_set engine_set_begin(struct target target) {
    struct pending_set pending = {0};
    if (!state_enter()) {
        if (state_is_foreign_child())
            local.vfork_child = kernel_pid();
        return pending;
    }
    if ((pending.record = find(target))) {
        table_wake(&placer.table, pending.record);
        pending.id = pending.record->thread.id;
        affinity_suspend(pending.record);
    }
    state_leave();
    return pending;
}

static void note_set(struct record *record) {
    const struct thread *thread = &record->thread;
    affinity_engine_set(&placer.affinities, record);
    table_confirm(record);
    if (thread->affinity.pin < 0 || thread->affinity.pin_confirmed)
        return;
    /* Its next launch confirms the pin. */
    if (record == local.self)
        launch_counter = NULL;
    /* With no sweep to wait for, assume that only the main thread's pin may be an OpenMP probe. */
    if (!settings.sweep_ms && !thread->seen.main)
        affinity_confirm_pin(record);
}

void engine_set_end(struct pending_set pending, bool succeeded) {
    struct record *record = pending.record;
    if (!record || !state_enter())
        return;
    if (record->thread.id == pending.id) {
        affinity_resume(record);
        if (succeeded)
            note_set(record);
        if (settings.sweep_ms)
            placer_apply(&placer, record);
        else
            placer_place(&placer);
    }
    bool adjust = own_thread_needs_adjusting();
    state_leave();
    if (adjust)
        own_thread_adjust();
}

void engine_set_memory_policy(int mode, const unsigned long *nodes) {
    if (!state_enter())
        return;
    struct record *self = self_record();
    if (self) {
        placer_note_memory_nodes(self, self_policy_nodes(mode, nodes));
        if (placer.decision.placing)
            placer_place(&placer);
    }
    state_leave();
}

/* The CPUs of PLACE_WORKER_COUNT are worked out once, since libraries size an array by one answer
 * and index it by the next. May release the lock. */
static void choose_shown_cpus(void) {
    struct cpuset *shown = &placer.affinities.shown;
    if (!settings.count_mode || state.is_launcher || !cpuset_empty(shown))
        return;
    state_unlock();
    uint64_t pod = cgroup_identify() >> 16;
    state_lock();
    const struct machine_cache *cache = placer_read_machine(&placer, true);
    if (cache && cpuset_empty(shown))
        shown_choose(shown, &cache->plan, &cache->machine, &settings, pod);
}

void engine_answer_mask(struct target target, void *mask, size_t size) {
    if (!state_enter())
        return;
    choose_shown_cpus();
    struct record *record = find(target);
    const struct cpuset *answer = record ? affinity_engine_asked(&placer.affinities, record) : NULL;
    if (answer)
        cpuset_export(answer, mask, size);
    state_leave();
}

/* Other libraries may size an array by the count and index it by CPU number, as ROCm's libhsakmt
 * does. We ask only to learn what the program is told. */
static bool sizes_a_pool(const void *caller) {
    struct object object;
    return objects_find(&object, (uintptr_t)caller) &&
           (!*object.path || objects_is_ours(caller) ||
            libraries_sizes_pool(text_basename(object.path)));
}

long engine_answer_count(long real, const void *caller) {
    if (!settings.count_mode || !sizes_a_pool(caller) || !state_enter())
        return real;
    choose_shown_cpus();
    long count = cpuset_count(&placer.affinities.shown);
    state_leave();
    return count ? count : real;
}

/* A vfork child shares its parent's memory, so it may read the record but must write nothing. */
static void restore_in_vfork_child(void) {
    const struct record *self = local.self;
    if (self && self->kernel.ever_moved && local.vfork_child != kernel_pid())
        affinity_write(0, &self->thread.affinity.original_mask);
}

void engine_spawn_begin(void) {
    if (!state_enter()) {
        if (state_is_foreign_child())
            restore_in_vfork_child();
        return;
    }
    struct record *self = self_record();
    if (self) {
        if (!self->kernel.suspended && self->kernel.moved &&
            affinity_is_intact(&placer.affinities, self))
            affinity_apply(&placer.affinities, self, &self->thread.affinity.original_mask);
        affinity_suspend(self);
    }
    state_leave();
}

void engine_spawn_end(void) {
    if (!state_enter())
        return;
    if (local.self) {
        affinity_resume(local.self);
        placer_apply(&placer, local.self);
    }
    state_leave();
}
