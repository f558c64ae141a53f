#include "shim/placer/placer.h"

#include "plan/threads/history.h"
#include "shim/base/kernel.h"
#include "shim/base/log.h"

#include <errno.h>
#include <sched.h>

bool placer_init(struct placer *placer, const struct placer_options *options) {
    const struct settings *settings = options->settings;
    placer->options = *options;
    placer->enabled = settings_any_on(settings);
    placer->process =
        (struct process){.pid = options->pid, .is_self = options->pid == kernel_pid(), .tasks = -1};
    placer->usage.process = placer->process.is_self ? 0 : options->pid;
    table_init(&placer->table, options->pid, &settings->rules,
               options->record_size ? options->record_size : sizeof(struct record));
    placer->affinities.allowed = &placer->allowed.cpus;
    if (!options->allowed &&
        !affinity_read(placer->process.is_self ? 0 : options->pid, &placer->scratch))
        return false;
    allowed_init(&placer->allowed, options->allowed ? options->allowed : &placer->scratch);
    return true;
}

void placer_lock(const struct placer *placer) {
    if (placer->options.lock)
        pthread_mutex_lock(placer->options.lock);
}

void placer_unlock(const struct placer *placer) {
    if (placer->options.lock)
        pthread_mutex_unlock(placer->options.lock);
}

const struct machine_cache *placer_machine(const struct placer *placer) {
    const struct machine_cache *cache = placer->cache;
    return cache && cache->allowed_version == placer->allowed.version ? cache : NULL;
}

struct situation placer_situation(const struct placer *placer) {
    const struct settings *settings = placer->options.settings;
    const struct machine_cache *cache = placer_machine(placer);
    return (struct situation){.settings = settings,
                              .machine = cache ? &cache->machine : NULL,
                              .plan = cache ? &cache->plan : NULL,
                              .allowed = &placer->allowed.cpus,
                              .teams = &placer->teams,
                              .enabled = placer->enabled,
                              .placement_on =
                                  placer->enabled && !placer->failed &&
                                  (settings_any_cpus_on(settings) || !settings_any_on(settings)),
                              .assume_engine = placer->assume_engine,
                              .openmp_binds = placer->openmp_binds,
                              .uses_gpu = placer->uses_gpu,
                              .measures_waits = placer->measures_waits,
                              .runtime_reads_masks = placer->runtime_reads_masks,
                              .pins_are_inherited = placer->pins_are_inherited};
}

/* Brings the decision up to date with the records. The teams keep their limits while the machine is
 * waiting to be read again. */
static void run_decide(struct placer *placer) {
    struct situation situation = placer_situation(placer);
    const struct decision *decision = &placer->decision;
    struct team_record *records = placer->options.teams;
    bool was_placing = decision->placing, was_asleep = idling_is_sleep(decision->teams.idling);
    if (records)
        placer->moves +=
            team_events_take_in(&placer->teams, &decision->teams, records, &placer->report);
    decide(&placer->decision, &situation, placer->table.awake.first);
    placer->moves += !was_asleep && idling_is_sleep(decision->teams.idling);
    if (decision->placing != was_placing)
        table_wake_all(&placer->table);
    if (records && (situation.machine || !decision->needs_machine || placer->machine_unreadable))
        team_events_publish(records, &placer->teams, &decision->teams);
}

void placer_note_shortage(struct placer *placer, const char *what, int error) {
    if (!placer->said_shortage)
        log_warn("%s (%s); will try again", what, files_error(error));
    placer->said_shortage = true;
}

void placer_fail(struct placer *placer, const char *what, const char *cause) {
    if (!placer->failed)
        log_warn("%s (%s); nothing is placed", what, cause);
    placer->failed = true;
    run_decide(placer);
    records_each (record, &placer->table.awake)
        placer_apply(placer, record);
}

static bool has_machine(const struct placer *placer, bool ranked) {
    return placer_machine(placer) && (placer->cache->machine.ranked || !ranked);
}

const struct machine_cache *placer_read_machine(struct placer *placer, bool ranked) {
    if (placer->machine_unreadable || has_machine(placer, ranked))
        return placer_machine(placer);
    struct machine_cache *cache = machine_cache_new(&placer->allowed.cpus, placer->allowed.version);
    if (cache) {
        cache->process = placer->usage.process;
        /* A replica's share of the machine is the one near its GPU, which it has yet to open. */
        cache->has_gpus = placer->uses_gpu || !placer->process.is_self ||
                          placer->options.settings->replica.count > 1;
    }
    placer_unlock(placer);
    int error = cache ? machine_cache_fill(cache, placer->options.settings, ranked) : -ENOMEM;
    placer_lock(placer);

    if (files_is_shortage(error)) {
        placer_note_shortage(placer, "cannot read the machine", error);
    } else if (error) {
        placer->machine_unreadable = true;
        placer_fail(placer, "cannot read the machine", cache->fault);
    } else if (!has_machine(placer, ranked)) { /* another thread may have been quicker */
        report_machine(&placer->report, &cache->machine);
        struct machine_cache *old = placer->cache;
        placer->cache = cache;
        cache = old;
        run_decide(placer); /* the last decision points into the old one */
    }
    machine_cache_free(cache);
    return placer_machine(placer);
}

/* Whether the last decision still suits the allowed CPUs. */
static bool is_current(const struct placer *placer) {
    return placer->decision.placing ? placer_machine(placer) != NULL
                                    : !placer->decision.needs_machine || placer->machine_unreadable;
}

static void apply(struct placer *placer, struct record *record, bool just_read) {
    if (record->kernel.suspended || record->unconfirmed)
        return;
    if (placer->decision.placing && !placer_machine(placer))
        run_decide(placer);
    struct cpuset *wanted = &placer->scratch;
    decide_mask(wanted, &placer->decision, &record->thread);
    bool differs = !cpuset_equal(wanted, &record->kernel.applied_mask);
    /* A change from outside must not be overwritten. */
    if (differs && !just_read && !affinity_is_intact(&placer->affinities, record)) {
        allowed_note_change(&placer->allowed, &placer->affinities, &placer->table, record);
        return;
    }
    /* A thread that does not report its exit may be gone, and its tid another process's. */
    if (differs && !record->reports_exit && process_run_time(&placer->process, record->tid) < 0)
        return;
    if (differs && just_read && record->thread.decided.mask != MASK_ORIGINAL)
        affinity_leave_cpu(&placer->affinities, record, wanted,
                           cpuset_single(&record->kernel.applied_mask));
    long error = differs ? affinity_apply(&placer->affinities, record, wanted) : 0;
    placer->moves += differs && !error;
    placer->allowed.must_check |= error == -EINVAL; /* those CPUs may have gone */
    if (placer->decision.engine)
        report_thread(record, differs && !error);
}

void placer_apply(struct placer *placer, struct record *record) {
    apply(placer, record, false);
}

const struct decision *placer_decide(struct placer *placer) {
    const struct decision *decision = &placer->decision;
    run_decide(placer);
    if (decision->needs_machine) {
        placer_read_machine(placer, decision->needs_ranks);
        run_decide(placer);
    }
    return decision;
}

void placer_place(struct placer *placer) {
    const struct decision *decision = placer_decide(placer);
    report_decision(&placer->report, decision, placer->enabled);
    decide_sweeper_mask(&placer->scratch, decision, placer->table.awake.first,
                        &placer->allowed.cpus);
    allowed_place_probe(&placer->allowed, &placer->scratch);
    records_each (record, &placer->table.awake)
        apply(placer, record, false);
    if (!placer->options.settings->sweep_ms && decision->engine && placer->enabled)
        report_advice(&placer->report, decision, placer->table.awake.first, 0);
}

void placer_switch(struct placer *placer, bool on) {
    if (placer->enabled != on)
        log_info("switched %s", on ? "on" : "off");
    placer->enabled = on;
    table_wake_all(&placer->table);
    allowed_check(&placer->allowed, &placer->affinities, &placer->table, true);
    placer_place(placer);
}

void placer_replan(struct placer *placer) {
    allowed_invalidate_plan(&placer->allowed);
    table_wake_all(&placer->table);
    placer_place(placer);
}

struct record *placer_add_found(struct placer *placer, pid_t tid) {
    struct table *table = &placer->table;
    if (tid == placer->allowed.probe || (tid == table->pid && table->main_ended))
        return NULL;
    int64_t run = process_run_time(&placer->process, tid);
    struct record *record = run < 0 ? NULL : table_reserve(table);
    if (!record)
        return NULL;
    table_insert(table, record, tid, NULL, NULL);
    record->last = (struct thread_totals){.at = record->added_at, .run = run, .wait = -1};
    struct record *likely_creator = affinity_found(&placer->affinities, record, table);
    if (likely_creator && likely_creator->thread.affinity.pin >= 0)
        likely_creator->thread.seen.started_threads = true;
    decide_new_thread(&placer->decision, &record->thread);
    return record;
}

void placer_add_started(struct placer *placer, struct record *record, struct site *site,
                        struct thread_start start, int64_t began) {
    struct record *creator = start.creator;
    const struct record *found = table_find(&placer->table, start.tid);
    start.found = found && found->added_at >= began ? found : NULL;
    bool as_recorded = affinity_started(&placer->affinities, record, &start);
    table_insert(&placer->table, record, start.tid, site, creator);
    table_expect_exit_report(&placer->table, record);
    record->last.at = record->added_at;
    bool alone = decide_new_thread(&placer->decision, &record->thread);
    if (!as_recorded) {
        allowed_note_change(&placer->allowed, &placer->affinities, &placer->table, creator);
        allowed_note_change(&placer->allowed, &placer->affinities, &placer->table, record);
    }
    /* OpenMP starts no thread while it probes, so a pin that is followed by a start is meant. */
    if (affinity_confirm_pin(creator) || !alone || !is_current(placer))
        placer_place(placer);
    else
        apply(placer, record, as_recorded);
}

bool placer_wake_elsewhere(struct placer *placer, struct record *record,
                           void (*wake)(struct record *)) {
    struct affinities *all = &placer->affinities;
    if (!decide_starts_elsewhere(&placer->decision, &record->thread))
        return false;
    cpuset_copy(&placer->scratch, &record->kernel.applied_mask);
    if (!affinity_is_intact(all, record) ||
        !affinity_leave_cpu(all, record, &placer->scratch, sched_getcpu()))
        return false;
    wake(record);
    if (affinity_is_intact(all, record))
        affinity_apply(all, record, &placer->scratch);
    return true;
}

void placer_note_gpu(struct placer *placer) {
    const struct machine_cache *cache = placer->cache;
    placer->uses_gpu = true;
    if (!cache || !cache->has_gpus || cache->machine.gpu_count)
        allowed_invalidate_plan(&placer->allowed);
}

void placer_note_launch(struct placer *placer, struct record *record) {
    record->thread.seen.launched = true;
    affinity_confirm_pin(record);
    placer_place(placer);
}

void placer_note_call(struct placer *placer, struct record *record) {
    record->thread.seen.called_runtime = true;
    placer_place(placer);
}

void placer_note_runtime(struct placer *placer, enum runtime_id id) {
    placer->teams.of[id].loaded = true;
}

void placer_note_levers(struct placer *placer, enum runtime_id id, struct levers levers) {
    placer->teams.of[id].levers = levers;
    placer_decide(placer);
}

struct fitted_count placer_fit_team(struct placer *placer, enum runtime_id id, int asked,
                                    bool may_lower, struct avoided_counts avoided,
                                    const struct record *caller) {
    if (placer->enabled && placer->options.settings->threads_mode)
        placer_read_machine(placer, false);
    struct situation situation = placer_situation(placer);
    struct cpuset *cpus = &placer->scratch;
    cpuset_copy(cpus, caller ? &caller->thread.affinity.original_mask : situation.allowed);
    asked = asked ? asked : count_default(&situation, id, cpus);
    struct fitted_count fitted =
        may_lower ? count_fit(&situation, &placer->decision.teams, asked, avoided, cpus)
                  : (struct fitted_count){.unfitted = asked, .count = asked};
    team_events_fitted(&placer->teams, id, fitted, &placer->options.teams[id]);
    placer->moves += fitted.count < asked;
    report_team(&placer->report, id, asked, fitted.count, fitted.limit);
    placer_decide(placer);
    return fitted;
}

void placer_note_variable(struct placer *placer, enum runtime_id id, int count) {
    placer_fit_team(placer, id, count, false, NO_AVOIDED_COUNTS, NULL);
    placer->teams.of[id].count_by_variable = true;
}

enum idling placer_fix_waiting(struct placer *placer, enum runtime_id id) {
    const struct team_decision *decision = &placer_decide(placer)->teams;
    placer->teams.of[id].idling = decision->sets_waiting ? decision->lasting_idling : IDLE_SPINS;
    return placer->teams.of[id].idling;
}

void placer_leave_waiting(struct placer *placer, enum runtime_id id, const char *why) {
    placer->teams.of[id].why_waiting_stays = why;
}

void placer_note_memory_nodes(struct record *record, uint64_t nodes) {
    record->thread.seen.memory_nodes = nodes;
}

void placer_remove_ended(struct placer *placer, struct record *record, int64_t run, int64_t wait) {
    struct thread *thread = &record->thread;
    bool sweeps = placer->options.settings->sweep_ms, had_cpu = thread->decided.cpu >= 0;
    int64_t now = clock_now();
    int64_t unsampled = run > record->last.run ? run - record->last.run : 0;
    if (thread->decided.role == ROLE_WORKER)
        usage_add(&placer->usage, false, unsampled,
                  wait > record->last.wait && record->last.wait >= 0 ? wait - record->last.wait
                                                                     : 0);
    placer->ended_run += unsampled;
    teams_observe_run(&placer->teams, thread->site->runtime, unsampled);
    /* With no sweep to undo it, a site must not learn to narrow its next thread. */
    if (sweeps)
        history_observe_exit(thread, now, now - record->added_at, run);
    table_remove(&placer->table, record);
    if (had_cpu && !sweeps)
        placer_place(placer);
}
