#include "plan/threads/history.h"

#include <sys/param.h>

#define SECOND (1000 * NS_PER_MS)
#define LATELY (2 * SECOND)
/* A BLAS's pool may spin for about a tenth of a second after it starts, with no work to do. */
#define START_UP (250 * NS_PER_MS)
#define LAUNCHING_LIMIT (4 * SECOND)
#define WITH_HOST_LIMIT (2 * SECOND)

static bool is_narrowed(const struct thread *thread) {
    return thread->decided.mask == MASK_SPARE;
}

void history_begin(struct thread *thread) {
    struct site_history *site = thread->site;
    thread->history = (struct history){.weight.state = site->weight.state,
                                       .busy_with_host = site->starts_workers ? SECOND / 2 : 0,
                                       .since_work = site->starts_workers ? 0 : LATELY};
    if (++site->live > site->peak && !site->unrelated)
        site->peak = site->live;
}

void history_end(struct thread *thread) {
    thread->site->live--;
}

void history_observe_exit(struct thread *thread, int64_t now, int64_t life, int64_t run) {
    struct site_history *site = thread->site;
    /* The samples of a thread that lived longer say more than its totals. */
    if (thread->history.age < SECOND / 4 && life < SECOND && !site->unrelated)
        weight_observe_exit(&site->weight, &site->window, now, life, run);
}

static void observe_launches_and_calls(struct thread *thread, struct sample sample) {
    struct history *history = &thread->history;
    history->since_launch = sample.launches ? 0 : history->since_launch + sample.span;
    /* A host may launch one graph and then spin for many sweeps until it is done. */
    history->launching = sample.launches || (thread->seen.launched && history->busy_for &&
                                             history->since_launch < SECOND);
    if (history->launching)
        history->launching_for = MIN(history->launching_for + sample.span, LAUNCHING_LIMIT);
    /* Likewise, one call of a runtime can last for many sweeps. */
    bool in_call = sample.calls || (history->busy_for && thread->decided.runtime_host);
    if (thread->seen.called_runtime)
        history->since_call = in_call ? 0 : history->since_call + sample.span;
}

void history_observe(struct thread *thread, struct sample sample, uint64_t seed) {
    struct history *history = &thread->history;
    bool busy = sample_is_busy(sample);
    /* The gap keeps a load near the threshold from moving threads at every sweep. */
    history->full_load =
        (sample.run + sample.wait) * 4 > sample.span * (history->full_load ? 2 : 3);
    history->sample = sample;
    history->asleep_for = sample.run ? 0 : history->asleep_for + sample.span;
    /* The run that takes a new thread to its first sleep does not count as waking. */
    history->woken |= sample.run > 0 && history->age >= 10 * NS_PER_MS;
    history->age += sample.span;
    history->busy_for = busy ? history->busy_for + sample.span : 0;
    history->idle_for = busy ? 0 : history->idle_for + sample.span;
    bool worked = history->age > START_UP && sample.run * 50 > sample.span;
    history->since_work = worked ? 0 : history->since_work + sample.span;
    observe_launches_and_calls(thread, sample);
    /* No mask would have spared the thread a wait that the quota caused. */
    sample.wait = sample.throttled ? 0 : sample.wait;
    weight_observe(&history->weight, sample, is_narrowed(thread), history->woken);
    starvation_observe(&history->starvation, sample, thread->decided.pin, seed + thread->id);
}

static void compare_launches(struct thread *threads) {
    bool any = false;
    threads_each (thread, threads)
        any |= thread->history.launching;
    threads_each (thread, threads) {
        struct history *history = &thread->history;
        history->others_launch_for =
            history->launching ? 0 : history->others_launch_for + (any ? history->sample.span : 0);
        /* A thread that launches only for prompts must not add them up to become a host. */
        if (history->others_launch_for > SECOND / 2 && !thread->decided.was_launch_host)
            history->launching_for = 0;
    }
}

static void compare_with_hosts(struct thread *threads) {
    bool decoding = false;
    threads_each (thread, threads)
        if (thread->decided.role == ROLE_HOST)
            decoding |=
                thread->seen.launched ? thread->history.launching : thread->history.busy_for > 0;
    if (!decoding)
        return;
    threads_each (thread, threads) {
        struct history *history = &thread->history;
        int64_t span = thread->decided.role == ROLE_HOST ? 0 : history->sample.span;
        history->busy_with_host = history->busy_for
                                      ? MIN(history->busy_with_host + span, WITH_HOST_LIMIT)
                                      : -MIN(span - history->busy_with_host, WITH_HOST_LIMIT);
    }
}

/* Narrowing is wrong as soon as a helper queues while the CPU that it was kept off is idle. */
static void release_needlessly_waiting(struct thread *threads) {
    bool team_had_gaps = false;
    threads_each (thread, threads) {
        struct sample sample = thread->history.sample;
        /* A wait that has not ended is not counted yet, and would look like a gap in a short
         * sample. */
        team_had_gaps |= thread->decided.cpu >= 0 && sample.span >= 5 * SHORTEST_SAMPLE &&
                         (sample.run + sample.wait) * 100 < sample.span * 85;
    }
    threads_each (thread, threads) {
        struct sample sample = thread->history.sample;
        if (team_had_gaps && is_narrowed(thread) && !sample.throttled && sample.wait >= NS_PER_MS &&
            sample.wait * 100 > sample.span && sample.wait * 3 > sample.run)
            weight_turn_heavy(&thread->history.weight);
    }
}

/* A site learns from one thread in each sweep, and from a heavy one first. So a site that has both
 * kinds starts its threads on all CPUs. */
static void teach_sites(struct thread *threads) {
    threads_each (thread, threads)
        thread->site->counted = thread->site->unrelated;
    threads_each (thread, threads) {
        const struct history *history = &thread->history;
        if (history->weight.state == WEIGHT_HEAVY && history->busy_for && !thread->site->counted++)
            weight_turn_heavy(&thread->site->weight);
    }
    threads_each (thread, threads) {
        const struct history *history = &thread->history;
        struct site_history *site = thread->site;
        bool ran_lightly = thread->decided.role == ROLE_HELPER && history->woken &&
                           history->weight.state == WEIGHT_LIGHT && history->sample.run;
        if (!ran_lightly || site->counted++)
            continue;
        if (site->weight.state == WEIGHT_UNKNOWN)
            site->weight.state = WEIGHT_LIGHT;
        weight_stay_light(&site->weight, history->sample.span);
    }
}

void history_compare(struct thread *threads) {
    compare_launches(threads);
    compare_with_hosts(threads);
    release_needlessly_waiting(threads);
    teach_sites(threads);
}

bool history_worked_lately(const struct thread *thread) {
    return thread->history.since_work < LATELY;
}

bool history_is_asleep(const struct thread *thread) {
    const struct observed *seen = &thread->seen;
    bool could_be_host =
        seen->main || seen->launched || seen->called_runtime || seen->started_threads;
    return thread->history.asleep_for >= SECOND && thread->decided.role == ROLE_HELPER &&
           seen->rule == RULE_NONE && seen->origin == ORIGIN_ENGINE && !could_be_host &&
           thread->affinity.pin < 0;
}

bool history_is_heavy(const struct thread *thread) {
    if (thread->decided.role != ROLE_HELPER || thread->seen.rule == RULE_HELPER)
        return false;
    return thread->seen.rule == RULE_HEAVY || thread->history.weight.state == WEIGHT_HEAVY;
}

bool history_is_light(const struct thread *thread) {
    const struct observed *seen = &thread->seen;
    if (thread->decided.role != ROLE_HELPER || history_is_heavy(thread))
        return false;
    if (seen->rule == RULE_HELPER || seen->origin == ORIGIN_SERVICE)
        return true;
    /* Go moves its calls from thread to thread, so a former host may be the next one too. */
    bool former_host = seen->called_runtime && seen->started_threads && !seen->launched;
    return thread->history.weight.state == WEIGHT_LIGHT && !former_host;
}
