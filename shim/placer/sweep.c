#include "shim/placer/sweep.h"

#include "plan/base/mem.h"
#include "plan/threads/history.h"
#include "shim/base/log.h"

#include <errno.h>
#include <string.h>

/* A sweep checks this many dormant threads, and a 64th of the rest, in rotation. */
enum { DORMANT_PER_SWEEP = 8 };
#define PIN_CONFIRMED_AFTER (50 * NS_PER_MS)

int sweep_open(struct sweep *sweep, struct placer *placer) {
    memset(sweep, 0, sizeof *sweep); /* a forked child has its parent's slot among the peers, but
                                        not its socket */
    sweep->placer = placer;
    sweep->readings = mem_alloc(THREAD_LIMIT * sizeof *sweep->readings);
    int error = process_open(&placer->process);
    if (error || !sweep->readings)
        return error ? error : -ENOMEM;
    placer_lock(placer);
    placer->measures_waits = placer->process.has_schedstat;
    placer_unlock(placer);
    if (!placer->process.has_schedstat)
        log_info("/proc has no schedstat, so auto neither pins nor narrows a thread");
    return 0;
}

void sweep_close(struct sweep *sweep) {
    peers_leave(&sweep->peers);
    mem_free(sweep->readings, THREAD_LIMIT * sizeof *sweep->readings);
    process_close(&sweep->placer->process);
    usage_close(&sweep->placer->usage);
}

struct listing {
    struct placer *placer;
    bool at_once;
};

static void add_listed(const char *name, void *context) {
    const struct listing *listing = context;
    struct placer *placer = listing->placer;
    pid_t tid = (pid_t)text_number(name);
    placer_lock(placer);
    struct record *record = table_find(&placer->table, tid);
    if (!record && (record = placer_add_found(placer, tid)))
        record->unconfirmed = true;
    if (record && listing->at_once)
        table_confirm(record);
    placer_unlock(placer);
}

void sweep_find_threads(struct sweep *sweep, bool at_once) {
    process_list_threads(&sweep->placer->process, add_listed,
                         &(struct listing){sweep->placer, at_once});
}

static int prepare(struct sweep *sweep, bool thorough) {
    struct table *table = &sweep->placer->table;
    bool needs_names = rules_use(table->rules, KEY_NAME) || log_enabled(LOG_INFO);
    int count = 0, dormant = table->dormant.count;
    records_each (record, &table->awake)
        sample_prepare(&sweep->readings[count++], record, needs_names, thorough);
    if (dormant > DORMANT_PER_SWEEP && !sweep->check_all_dormant)
        dormant = DORMANT_PER_SWEEP + (dormant - DORMANT_PER_SWEEP) / 64;
    while (dormant-- > 0)
        sample_prepare(&sweep->readings[count++], table_next_dormant(table), needs_names, thorough);
    return count;
}

/* If the process has used CPU time that no sampled or ended thread accounts for, a dormant thread
 * has woken. True if the next sweep has to look for it. */
static bool misses_a_thread(struct sweep *sweep, int64_t process_run, int64_t accounted) {
    bool missed = process_run && sweep->process_run && !sweep->check_all_dormant &&
                  process_run - sweep->process_run - accounted > 10 * NS_PER_MS;
    sweep->process_run = process_run;
    sweep->check_all_dormant = missed;
    return missed;
}

static void take_in(struct placer *placer, const struct reading *reading) {
    struct record *record = reading->record;
    struct thread *thread = &record->thread;
    struct sample sample;
    /* A thread that reports its exit still uses its record, whatever made the reading fail. */
    bool unreadable =
        record->reports_exit && reading->totals.run < 0 && reading->totals.run != -EINVAL;
    if (thread->id != reading->id || unreadable)
        return;
    if (!sample_finish(&sample, reading)) {
        table_remove(&placer->table, record);
        return;
    }
    if (record->dormant && !sample.run)
        return;
    table_wake(&placer->table, record);
    table_confirm(record);
    if (reading->has_stat) {
        thread->seen.last_cpu = reading->stat.cpu;
        table_rename(&placer->table, record, reading->stat.name);
    }
    if (reading->totals.at - record->kernel.pinned_at >= PIN_CONFIRMED_AFTER)
        affinity_confirm_pin(record);
    if (thread->decided.role != ROLE_HELPER)
        usage_add(&placer->usage, thread->decided.role == ROLE_HOST, sample.run, sample.wait);
    teams_observe_run(&placer->teams, thread->site->runtime, sample.run);
    usage_describe(&placer->usage, &sample);
    uint64_t seed = (uint64_t)placer->process.pid << 32 ^ (uint64_t)record->added_at;
    history_observe(thread, sample, seed);
}

/* A thread that has gone to sleep for long has a mask that suits every layout, so later sweeps can
 * pass over it. True if a new pin needs watching. */
static bool after_placing(struct table *table) {
    bool hurry = false, by_name = rules_use(table->rules, KEY_NAME);
    for (struct record *record = record_of(table->awake.first), *next; record; record = next) {
        const struct thread *thread = &record->thread;
        next = record_of(thread->next);
        hurry |= starvation_is_urgent(&thread->history.starvation, thread->decided.pin);
        if (history_is_asleep(thread) && !by_name && !record->kernel.suspended)
            table_make_dormant(table, record);
    }
    return hurry;
}

/* Releases the lock, to count the other engines. */
static void observe_teams(struct sweep *sweep) {
    struct placer *placer = sweep->placer;
    const struct team_decision *decision = &placer->decision.teams;
    struct crowding_window window = placer->usage.window;
    if (!placer->usage.is_new || !placer->options.teams)
        return;
    bool joins = decision->counts_peers, resizes = decision->resizes;
    window.engines = 1;
    records_each (record, &placer->table.awake)
        window.in_call |= record_is_in_call(record);
    window.throttled = placer->usage.throttled;
    placer_unlock(placer);
    if (joins)
        peers_join(&sweep->peers, &sweep->usage.cpus, resizes, &window);
    else
        peers_leave(&sweep->peers);
    placer_lock(placer);
    placer_decide(placer); /* takes in the width of the latest call */
    window.threads = teams_threads_in_calls(&placer->teams, decision, window.hosts);
    if (!window.threads)
        window.threads = advice_working_threads(decision, placer->table.awake.first);
    sweep->in_quota = decision->lasting.cause == TEAM_QUOTA &&
                      crowding_narrow_to_quota(&window, decision->lasting.threads);
    teams_observe_load(&placer->teams, &window);
    oversized_observe(&placer->oversized, &placer->teams, decision, placer->table.awake.first,
                      window.span);
    report_oversized(&placer->report, &placer->oversized);
    if (window.has_idle)
        teams_observe_neighbours(&placer->teams, decision, &window, (uint64_t)placer->process.pid);
}

static bool observe_and_place(struct sweep *sweep, int count, bool thorough) {
    struct placer *placer = sweep->placer;
    struct table *table = &placer->table;
    usage_take_in_load(&placer->usage, &sweep->usage);
    for (int i = 0; i < count; i++)
        take_in(placer, &sweep->readings[i]);
    history_compare(table->awake.first);
    usage_end_window(&placer->usage);
    if (placer->cache && sweep->usage.quota >= 0)
        machine_cache_set_quota(placer->cache, placer->options.settings, sweep->usage.quota);
    allowed_check(&placer->allowed, &placer->affinities, table, thorough);
    observe_teams(sweep);
    placer_place(placer);
    /* One host handing over to another looks like two for a moment. */
    if (placer->decision.engine && placer->enabled && !placer->oversized.seen_for)
        report_advice(&placer->report, &placer->decision, table->awake.first, 150 * NS_PER_MS);
    return after_placing(table);
}

bool sweep_run(struct sweep *sweep) {
    struct placer *placer = sweep->placer;
    const struct table *table = &placer->table;
    bool thorough = ++sweep->count % THOROUGH_EVERY == 0;

    placer_lock(placer);
    int count = prepare(sweep, thorough);
    bool many_dormant = table->dormant.count > DORMANT_PER_SWEEP;
    bool engine = placer->decision.engine || placer->decision.teams.busiest;
    bool team_wants_usage = placer->teams.crowding.budget;
    usage_prepare(&placer->usage, &sweep->usage, &placer->decision.teams.cpus);
    placer_unlock(placer);

    int64_t used = 0, process_run = many_dormant ? process_total_run_time(&placer->process) : 0;
    for (int i = 0; i < count; i++) {
        sample_read(&sweep->readings[i], &placer->process, thorough);
        used += sweep->readings[i].used;
    }
    /* It takes two readings to learn how busy the CPUs were, so one follows the work. */
    bool was_working = sweep->works;
    sweep->works = engine && used > 3 * NS_PER_MS;
    if (team_wants_usage || sweep->works || was_working)
        usage_read(&placer->usage, &sweep->usage, placer->options.settings->sysroot);

    placer_lock(placer);
    bool hurry = misses_a_thread(sweep, process_run, used + placer->ended_run);
    sweep->still = used || placer->ended_run || hurry ? 0 : sweep->still + 1;
    placer->ended_run = 0;
    hurry |= observe_and_place(sweep, count, thorough);
    sweep->demand = placer->decision.teams.demand;
    const struct usage *usage = &placer->usage;
    /* A window that is shorter than a quota's period shows only the burst or only the stall. */
    sweep->wants_window = !sweep->in_quota && (usage->window.has_idle || !usage->is_new) &&
                          crowding_is_urgent(&placer->teams.crowding);
    long known = table_count(table) + table->main_ended + (placer->allowed.probe != 0);
    placer_unlock(placer);

    if (process_count_threads(&placer->process) != known)
        sweep_find_threads(sweep, false);
    return hurry;
}
