#include "shim/placer/affinity.h"

#include "plan/base/files.h"
#include "shim/base/kernel.h"
#include "shim/base/log.h"

#include <errno.h>

bool affinity_read(pid_t tid, struct cpuset *mask) {
    return cpuset_import(mask, KERNEL(SYS_sched_getaffinity, tid, sizeof mask->words, mask->words));
}

long affinity_write(pid_t tid, const struct cpuset *mask) {
    return kernel_set_mask(tid, cpuset_size(mask), mask->words);
}

bool affinity_is_intact(struct affinities *all, const struct record *record) {
    return !affinity_read(record->tid, &all->scratch) ||
           cpuset_equal(&all->scratch, &record->kernel.applied_mask);
}

static const struct cpuset *original_of(const struct record *record) {
    return &record->thread.affinity.original_mask;
}

static void update_moved(struct record *record) {
    record->kernel.moved = !cpuset_equal(&record->kernel.applied_mask, original_of(record));
    if (record->kernel.moved)
        record->kernel.ever_moved = true;
}

static void set_original(struct record *record, const struct cpuset *mask, bool chosen) {
    struct engine_affinity *affinity = &record->thread.affinity;
    int pin = chosen ? cpuset_single(mask) : -1;
    if (pin != affinity->pin || !affinity->chosen) {
        affinity->pin_confirmed = false;
        record->kernel.pinned_at = pin >= 0 ? clock_now() : 0;
    }
    if (mask != &affinity->original_mask)
        cpuset_copy(&affinity->original_mask, mask);
    affinity->pin = pin;
    affinity->chosen = chosen;
    record->mask_cpus = cpuset_count(mask);
    update_moved(record);
}

/* A mask of all CPUs expresses no choice. */
static bool is_all(const struct affinities *all, const struct cpuset *mask) {
    return cpuset_within(all->allowed, mask);
}

/* To the engine, the CPUs that PLACE_WORKER_COUNT shows are all that there are. */
static bool is_shown(const struct affinities *all, const struct cpuset *mask) {
    return cpuset_equal(&all->shown, mask);
}

static void start_with_choice(struct affinities *all, struct record *record,
                              const struct cpuset *mask) {
    set_original(record, mask, !is_all(all, mask) && !is_shown(all, mask));
    affinity_confirm_pin(record);
}

static void start_with_inherited(struct record *record, const struct record *creator,
                                 const struct cpuset *original) {
    set_original(record, original, false);
    record->kernel.ever_moved |= creator->kernel.ever_moved;
}

bool affinity_started(struct affinities *all, struct record *record,
                      const struct thread_start *start) {
    const struct record *creator = start->creator, *found = start->found;
    struct cpuset *applied = &record->kernel.applied_mask;
    if (!affinity_read(start->tid, applied))
        cpuset_copy(applied, &creator->kernel.applied_mask);

    /* If we moved either thread meanwhile, the mask just read says nothing about the engine. */
    bool moved_meanwhile = found && found->kernel.changes;
    bool inherited = moved_meanwhile || start->creator_changes != creator->kernel.changes ||
                     cpuset_equal(applied, &creator->kernel.applied_mask);
    if (moved_meanwhile && (start->attributes_have_mask || found->thread.affinity.chosen)) {
        start_with_choice(all, record, original_of(found));
    } else if (inherited && !start->attributes_have_mask) {
        start_with_inherited(record, creator, original_of(creator));
    } else if (start->attributes_have_mask || affinity_is_intact(all, creator)) {
        start_with_choice(all, record, applied); /* or another library's hook has set it */
    } else if (creator->kernel.suspended) {
        /* The engine is setting the creator's mask, and has not reported that yet. */
        start_with_inherited(record, creator, applied);
    } else {
        cpuset_copy(applied, &creator->kernel.applied_mask);
        start_with_inherited(record, creator, original_of(creator));
        return false;
    }
    return true;
}

static struct recent_move *find_recent(struct affinities *all, const struct cpuset *applied) {
    uint64_t hash = cpuset_hash(applied);
    for (size_t i = 0; i < RECENT_MOVES; i++)
        if (all->recent[i].applied_hash == hash)
            return &all->recent[i];
    return NULL;
}

static void remember_move(struct affinities *all, const struct record *record) {
    struct recent_move *move = find_recent(all, &record->kernel.applied_mask);
    if (!move) {
        move = &all->recent[all->oldest_recent++ % RECENT_MOVES];
        move->applied_hash = cpuset_hash(&record->kernel.applied_mask);
    }
    cpuset_copy(&move->original, original_of(record));
}

static struct record *find_same_mask(const struct record *record, const struct table *table) {
    struct record *found = NULL;
    records_each (other, &table->awake)
        if (other != record && (!found || (other->kernel.moved && !found->kernel.moved)) &&
            cpuset_equal(&other->kernel.applied_mask, &record->kernel.applied_mask))
            found = other;
    return found;
}

/* A mask that another thread has, or had, was most likely inherited from it. */
struct record *affinity_found(struct affinities *all, struct record *record,
                              const struct table *table) {
    struct cpuset *applied = &record->kernel.applied_mask;
    if (!affinity_read(record->tid, applied))
        cpuset_copy(applied, all->allowed);
    bool confined = !is_all(all, applied), may_inherit = confined && !record->thread.seen.main;
    struct record *source = may_inherit ? find_same_mask(record, table) : NULL;
    const struct recent_move *move = may_inherit ? find_recent(all, applied) : NULL;
    const struct cpuset *inherited = source ? original_of(source) : move ? &move->original : NULL;
    set_original(record, inherited ? inherited : applied, confined && !inherited);
    return source;
}

void affinity_engine_set(struct affinities *all, struct record *record) {
    struct kernel_affinity *kernel = &record->kernel;
    const struct cpuset *mask = &kernel->applied_mask;
    if (!affinity_read(record->tid, &kernel->applied_mask))
        return;
    kernel->changes++;
    /* A get followed by a set of the same mask is a save and restore, not a pin. */
    if (kernel->told_original && cpuset_equal(mask, original_of(record)))
        update_moved(record);
    else if (is_shown(all, mask) && !is_all(all, mask))
        set_original(record, all->allowed, false);
    else
        set_original(record, mask, !is_all(all, mask));
    kernel->told_original = false;
}

const struct cpuset *affinity_engine_asked(struct affinities *all, struct record *record) {
    struct kernel_affinity *kernel = &record->kernel;
    if (!kernel->suspended && !affinity_is_intact(all, record))
        return NULL;
    kernel->told_original = true;
    if (!cpuset_empty(&all->shown) && is_all(all, original_of(record)))
        return &all->shown;
    return !kernel->suspended || kernel->moved ? original_of(record) : NULL;
}

bool affinity_confirm_pin(struct record *record) {
    struct engine_affinity *affinity = &record->thread.affinity;
    bool news = affinity->pin >= 0 && !affinity->pin_confirmed;
    affinity->pin_confirmed = affinity->pin >= 0;
    return news;
}

void affinity_set_from_outside(struct affinities *all, struct record *record) {
    struct cpuset *applied = &record->kernel.applied_mask;
    if (affinity_read(record->tid, applied))
        set_original(record, applied, !is_all(all, applied));
}

/* The mask that we would give back must lie inside the allowed CPUs too. */
void affinity_allowed_changed(struct affinities *all, struct record *record,
                              const struct cpuset *before) {
    struct engine_affinity *affinity = &record->thread.affinity;
    struct cpuset *original = &affinity->original_mask;
    if (!affinity_read(record->tid, &record->kernel.applied_mask))
        return;
    if (!record->kernel.ever_moved)
        cpuset_copy(original, &record->kernel.applied_mask);
    if ((!affinity->chosen && cpuset_equal(original, before)) ||
        !cpuset_narrow(original, all->allowed))
        cpuset_copy(original, all->allowed);
    set_original(record, original, affinity->chosen && !is_all(all, original));
}

void affinity_suspend(struct record *record) {
    record->kernel.suspended++;
}

void affinity_resume(struct record *record) {
    record->kernel.suspended -= record->kernel.suspended > 0;
}

long affinity_apply(struct affinities *all, struct record *record, const struct cpuset *mask) {
    record->kernel.ever_moved = true; /* first: a vfork child reads it without the lock */
    long error = affinity_write(record->tid, mask);
    if (!error) {
        cpuset_copy(&record->kernel.applied_mask, mask);
        record->kernel.changes++;
    } else if (error != -EINVAL && error != -ESRCH && !all->said_refused) {
        all->said_refused = true;
        log_warn("cannot set a thread's CPUs (%s); such threads stay where they are",
                 files_error((int)error));
    }
    update_moved(record);
    if (record->kernel.moved)
        remember_move(all, record);
    return error;
}

bool affinity_leave_cpu(struct affinities *all, struct record *record, const struct cpuset *wanted,
                        int cpu) {
    /* If the site's threads fill all the CPUs, the last of them belongs on this one. */
    if (!cpuset_has(wanted, cpu) || record->thread.site->live >= cpuset_count(wanted))
        return false;
    cpuset_copy(&all->scratch, wanted);
    cpuset_remove(&all->scratch, cpu);
    return !affinity_apply(all, record, &all->scratch);
}
