#include "shim/placer/sweep.h"

#include "plan/base/mem.h"
#include "plan/threads/history.h"
#include "shim/base/log.h"

#include <errno.h>

/* An idle thread costs one clock_gettime a sweep. What costs more is done at every tenth. */
enum { THOROUGH_EVERY = 10 };
#define PIN_CONFIRMED_AFTER (50 * NS_PER_MS)
/* Threads mostly name themselves as they start. */
#define NAMED_WITHIN (2000 * NS_PER_MS)

struct reading {
    /* Copied from the record, which may be gone by the time that the rest has been read. */
    struct record *record;
    uint64_t id;
    pid_t tid;
    bool reports_exit, wants_stat;
    struct readings totals;

    bool nearly_idle, has_wait, has_stat;
    struct task_stat stat;
};

int sweep_open(struct sweep *sweep, struct placer *placer) {
    sweep->placer = placer;
    sweep->readings = mem_alloc(THREAD_LIMIT * sizeof *sweep->readings);
    int error = process_open(&placer->process);
    if (error || !sweep->readings)
        return error ? error : -ENOMEM;
    /* Without waiting times we could not tell that a thread suffers where we put it. */
    pid_t any = placer->allowed.probe ? placer->allowed.probe : placer->process.pid;
    int64_t wait = process_wait_time(&placer->process, any);
    return wait >= 0 ? 0 : files_is_shortage((int)wait) ? (int)wait : -ENODATA;
}

void sweep_close(struct sweep *sweep) {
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
    const struct table *table = &sweep->placer->table;
    bool needs_names = rules_use(table->rules, KEY_NAME) || log_enabled(LOG_INFO);
    int count = 0;
    records_each (record, table) {
        const struct thread *thread = &record->thread;
        bool wants_name = (needs_names || thread->site->unrelated) &&
                          (thorough || thread->history.age < NAMED_WITHIN);
        sweep->readings[count++] =
            (struct reading){.record = record,
                             .id = thread->id,
                             .tid = record->tid,
                             .reports_exit = record->reports_exit,
                             .wants_stat = wants_name || thread->history.starvation.dropped,
                             .totals = record->last};
    }
    return count;
}

static void read_thread(const struct process *process, struct reading *reading, bool thorough) {
    struct readings *totals = &reading->totals;
    int64_t run = process_run_time(process, reading->tid), now = clock_now();
    int64_t used = run - totals->run;
    reading->nearly_idle = used * 200 < now - totals->at;
    totals->run = run;
    totals->at = now;
    if (run < 0)
        return;
    reading->has_wait =
        totals->wait < 0 || !reading->nearly_idle || (thorough && totals->wait_is_stale);
    if (reading->has_wait)
        totals->wait = process_wait_time(process, reading->tid);
    totals->wait_is_stale = !reading->has_wait && (totals->wait_is_stale || used);
    /* If the tid has passed to a new thread, its CPU time differs, and its start time tells. */
    if (reading->wants_stat || (!reading->reports_exit && used))
        reading->has_stat = process_stat(process, reading->tid, &reading->stat);
    if (reading->has_stat)
        totals->start_time = reading->stat.started;
}

static bool is_same_thread(const struct record *record, const struct readings *now) {
    const struct readings *last = &record->last;
    return now->run >= last->run &&
           (record->reports_exit || !last->start_time || last->start_time == now->start_time);
}

static struct sample make_sample(const struct readings *last, const struct reading *reading) {
    const struct readings *now = &reading->totals;
    struct sample sample = {.span = now->at - last->at,
                            .run = now->run - last->run,
                            .launches = now->launches - last->launches,
                            .calls = now->calls - last->calls};
    /* The wait of a nearly idle thread has built up since the last thorough sweep. */
    if (last->wait >= 0 && now->wait > last->wait)
        sample.wait = (now->wait - last->wait) / (reading->nearly_idle ? THOROUGH_EVERY : 1);
    sample.wait = sample.wait < sample.span ? sample.wait : sample.span;
    return sample;
}

/* True if the next sweep should come soon. */
static bool take_in(struct placer *placer, struct reading *reading) {
    struct record *record = reading->record;
    struct thread *thread = &record->thread;
    if (thread->id != reading->id)
        return false;
    if (!is_same_thread(record, &reading->totals)) {
        table_remove(&placer->table, record);
        return false;
    }
    if (reading->has_stat) {
        thread->seen.last_cpu = reading->stat.cpu;
        table_rename(&placer->table, record, reading->stat.name);
    }
    table_confirm(record);
    if (reading->totals.at - record->kernel.pinned_at >= PIN_CONFIRMED_AFTER)
        affinity_confirm_pin(record);

    reading->totals.launches = record->launches;
    reading->totals.calls = record->calls;
    struct sample sample = make_sample(&record->last, reading);
    record->last = reading->totals;
    if (thread->decided.role != ROLE_HELPER)
        usage_add(&placer->usage, thread->decided.role == ROLE_HOST, sample.run, sample.wait);
    uint64_t seed = (uint64_t)placer->process.pid << 32 ^ (uint64_t)record->added_at;
    return history_observe(thread, sample, seed);
}

static bool wants_usage(const struct placer *placer) {
    bool was_active = placer->usage.window.hosts > 0.05;
    return placer->team_wants_usage || (placer->decision.engine && was_active);
}

bool sweep_run(struct sweep *sweep) {
    struct placer *placer = sweep->placer;
    const struct settings *settings = placer->options.settings;
    bool thorough = ++sweep->count % THOROUGH_EVERY == 0, hurry = false;

    placer_lock(placer);
    int count = prepare(sweep, thorough);
    bool reads_usage = wants_usage(placer);
    usage_prepare(&placer->usage, &sweep->usage);
    placer_unlock(placer);

    for (int i = 0; i < count; i++)
        read_thread(&placer->process, &sweep->readings[i], thorough);
    usage_read(&placer->usage, &sweep->usage, settings, reads_usage);

    placer_lock(placer);
    for (int i = 0; i < count; i++)
        hurry |= take_in(placer, &sweep->readings[i]);
    history_compare(placer->table.threads);
    usage_take_in(&placer->usage, &sweep->usage);
    if (placer->cache && sweep->usage.quota >= 0)
        machine_cache_set_quota(placer->cache, settings, sweep->usage.quota);
    allowed_check(&placer->allowed, &placer->affinities, &placer->table, thorough);
    placer_place(placer);
    /* One host handing over to another looks like two for a sweep. */
    if (placer->decision.engine && placer->enabled)
        report_advice(&placer->report, &placer->decision, &placer->team, placer->table.threads, 2);
    long known = placer->table.count + placer->table.main_ended + (placer->allowed.probe != 0);
    placer_unlock(placer);

    if (process_count_threads(&placer->process) != known)
        sweep_find_threads(sweep, false);
    return hurry;
}
