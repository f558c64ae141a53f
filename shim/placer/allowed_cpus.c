#include "shim/placer/allowed_cpus.h"

#include "shim/base/log.h"

/* The kernel changes a cpuset first and its threads' masks afterwards, and a sweep may come in
 * between. So for this many sweeps, changed masks are put down to the cpuset. */
enum { SWEEPS_TO_SETTLE = 3 };

void allowed_init(struct allowed_cpus *allowed, const struct cpuset *cpus) {
    cpuset_copy(&allowed->limit, cpus);
    cpuset_copy(&allowed->cpus, cpus);
}

void allowed_invalidate_plan(struct allowed_cpus *allowed) {
    allowed->version++;
}

static void set_probe_mask(const struct allowed_cpus *allowed, const struct cpuset *wanted,
                           struct cpuset *got) {
    affinity_write(allowed->probe, wanted);
    affinity_read(allowed->probe, got);
}

void allowed_set_probe(struct allowed_cpus *allowed, pid_t tid) {
    allowed->probe = tid;
    allowed->must_check = true;
    cpuset_clear(&allowed->probe_wanted);
    allowed_place_probe(allowed, &allowed->cpus);
}

void allowed_place_probe(struct allowed_cpus *allowed, const struct cpuset *cpus) {
    if (!allowed->probe || cpuset_equal(cpus, &allowed->probe_wanted))
        return;
    cpuset_copy(&allowed->probe_wanted, cpus);
    set_probe_mask(allowed, cpus, &allowed->probe_mask);
}

static void set_cpus(struct allowed_cpus *allowed, struct table *table, const struct cpuset *cpus) {
    table_wake_all(table);
    cpuset_copy(&allowed->before, &allowed->cpus);
    cpuset_copy(&allowed->cpus, cpus);
    allowed->version++;
    log_info("the process may now use %d CPUs", cpuset_count(cpus));
}

/* Takes the mask of thread `tid` for the process's new limit. */
static void follow_taskset(struct allowed_cpus *allowed, struct affinities *all,
                           struct table *table, pid_t tid) {
    if (!affinity_read(tid, &allowed->scratch) || cpuset_equal(&allowed->scratch, &allowed->cpus))
        return;
    cpuset_copy(&allowed->limit, &allowed->scratch);
    set_cpus(allowed, table, &allowed->limit);
    /* `taskset -a` changes nothing for a thread to which we had already applied this very mask. */
    records_each (record, &table->awake)
        if (allowed->probe && record->kernel.moved &&
            cpuset_equal(&record->kernel.applied_mask, &allowed->limit))
            affinity_allowed_changed(all, record, &allowed->before);
}

/* `taskset -p PID` sets the main thread alone, but means the process. On any other thread it means
 * that thread. */
static void accept_taskset(struct allowed_cpus *allowed, struct affinities *all,
                           struct table *table, struct record *record) {
    if (record->thread.seen.main)
        follow_taskset(allowed, all, table, record->tid);
    affinity_set_from_outside(all, record);
}

void allowed_note_change(struct allowed_cpus *allowed, struct affinities *all, struct table *table,
                         struct record *record) {
    if (allowed->probe)
        allowed->must_check = true;
    else
        accept_taskset(allowed, all, table, record);
}

/* True if a cpuset or hotplug has changed the allowed CPUs. */
static bool run_probe(struct allowed_cpus *allowed, struct table *table) {
    struct cpuset *got = &allowed->scratch;
    if (!allowed->probed) {
        /* A process that began with all of its cpuset may follow that cpuset when it grows. */
        cpuset_fill(&allowed->before);
        set_probe_mask(allowed, &allowed->before, got);
        if (cpuset_equal(got, &allowed->limit))
            cpuset_fill(&allowed->limit);
        allowed->probed = true;
    }
    set_probe_mask(allowed, &allowed->limit, got);
    bool changed = !cpuset_empty(got) && !cpuset_equal(got, &allowed->cpus);
    if (changed) {
        allowed->has_shrunk |= !cpuset_within(&allowed->cpus, got);
        set_cpus(allowed, table, got);
    }
    return changed;
}

static bool was_changed(struct affinities *all, const struct record *record) {
    return !record->kernel.suspended && !affinity_is_intact(all, record);
}

static bool any_was_changed(struct affinities *all, const struct table *table, bool thorough) {
    records_each (record, &table->awake)
        if ((thorough || record->thread.seen.main || record->thread.history.sample.run) &&
            was_changed(all, record))
            return true;
    return false;
}

/* Only `taskset -a` and cpusets reach our own thread. True if the cpuset has changed. */
static bool check_probe(struct allowed_cpus *allowed, struct affinities *all, struct table *table,
                        bool probe_changed) {
    struct cpuset found;
    affinity_read(allowed->probe, &found);
    bool cpuset_changed = run_probe(allowed, table);
    if (cpuset_changed) {
        allowed->sweeps_to_settle = SWEEPS_TO_SETTLE;
    } else if (probe_changed && !allowed->sweeps_to_settle) {
        affinity_write(allowed->probe, &found);
        follow_taskset(allowed, all, table, allowed->probe);
    }
    set_probe_mask(allowed, &allowed->probe_wanted, &allowed->probe_mask);
    return cpuset_changed;
}

void allowed_check(struct allowed_cpus *allowed, struct affinities *all, struct table *table,
                   bool thorough) {
    bool probe_changed = allowed->probe && affinity_read(allowed->probe, &allowed->scratch) &&
                         !cpuset_equal(&allowed->scratch, &allowed->probe_mask);
    /* CPUs that come back change no mask that we have set, so only the probe finds them. */
    bool suspected = allowed->must_check || probe_changed || (thorough && allowed->has_shrunk) ||
                     any_was_changed(all, table, thorough);
    allowed->must_check = false;
    allowed->sweeps_to_settle -= allowed->sweeps_to_settle > 0;
    if (!suspected)
        return;

    bool cpuset_changed = allowed->probe && check_probe(allowed, all, table, probe_changed);
    records_each (record, &table->awake) {
        if (record->kernel.suspended || !(cpuset_changed || was_changed(all, record)))
            continue;
        if (allowed->sweeps_to_settle)
            affinity_allowed_changed(all, record, &allowed->before);
        else
            accept_taskset(allowed, all, table, record);
    }
}
