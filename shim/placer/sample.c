#include "shim/placer/sample.h"

/* Threads mostly name themselves as they start. */
#define NAMED_WITHIN (2000 * NS_PER_MS)

void sample_prepare(struct reading *reading, struct record *record, bool needs_names,
                    bool thorough) {
    const struct thread *thread = &record->thread;
    bool wants_name = (needs_names || thread->site->unrelated) && !record->dormant &&
                      (thorough || thread->history.age < NAMED_WITHIN);
    *reading = (struct reading){.record = record,
                                .id = thread->id,
                                .tid = record->tid,
                                .reports_exit = record->reports_exit,
                                .wants_stat = wants_name || thread->history.starvation.dropped,
                                .pinned_by_us = thread->decided.pin,
                                .totals = record->last};
}

void sample_read(struct reading *reading, const struct process *process, bool thorough) {
    struct thread_totals *totals = &reading->totals;
    int64_t run = process_run_time(process, reading->tid), now = clock_now();
    int64_t span = now - totals->at;
    reading->used = run < totals->run ? 0 : run - totals->run;
    reading->nearly_idle = reading->used * 200 < span;
    totals->run = run;
    totals->at = now;
    if (run < 0)
        return;
    bool reads_wait =
        totals->wait < 0 || !reading->nearly_idle || (thorough && totals->wait_is_stale);
    if (reads_wait && process->has_schedstat)
        totals->wait = process_wait_time(process, reading->tid);
    totals->wait_is_stale = !reads_wait && (totals->wait_is_stale || reading->used);

    /* If the tid has passed to a new thread, its CPU time differs, and its start time tells. */
    bool may_be_another = !reading->reports_exit && reading->used;
    bool may_be_starved = reading->pinned_by_us && reading->used * 10 < span;
    if (reading->wants_stat || may_be_another || may_be_starved)
        reading->has_stat = process_stat(process, reading->tid, &reading->stat);
    if (reading->has_stat)
        totals->start_time = reading->stat.started;
    totals->runnable_without_cpu =
        may_be_starved && reading->has_stat && reading->stat.state == 'R';
}

bool sample_finish(struct sample *sample, const struct reading *reading) {
    struct record *record = reading->record;
    struct thread_totals last = record->last, *now = &record->last;
    *now = reading->totals;
    if (now->run < last.run ||
        (!record->reports_exit && last.start_time && last.start_time != now->start_time))
        return false;
    now->launches = record->launches;
    now->calls = record->calls;
    *sample = (struct sample){.span = now->at - last.at,
                              .run = now->run - last.run,
                              .launches = now->launches - last.launches,
                              .calls = now->calls - last.calls};
    record->asleep_in_call = reading->nearly_idle && !sample->calls ? now->calls : 0;
    /* The wait of a nearly idle thread has built up since the last thorough sweep. */
    if (last.wait >= 0 && now->wait > last.wait)
        sample->wait = (now->wait - last.wait) / (reading->nearly_idle ? THOROUGH_EVERY : 1);
    /* schedstat counts a wait only when it ends, and so misses a thread that gets no CPU at all. */
    if (now->runnable_without_cpu &&
        (last.runnable_without_cpu || record->thread.history.full_load))
        sample->wait = sample->span - sample->run;
    sample->wait = sample->wait < sample->span ? sample->wait : sample->span;
    return true;
}
