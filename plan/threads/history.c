#include "plan/threads/history.h"

#define SECOND (1000 * NS_PER_MS)
#define LATELY (2 * SECOND)
/* OpenBLAS's pool spins for about a tenth of a second after it starts, with no work to do. */
#define INFANCY (250 * NS_PER_MS)
#define CREDIT_LIMIT (4 * SECOND)
#define BESIDE_LIMIT (2 * SECOND)

static int64_t at_most(int64_t value, int64_t limit) {
    return value < limit ? value : limit;
}

void facts_begin(struct facts *thread, struct site_facts *site, struct facts *creator) {
    thread->site = site;
    thread->origin = site->origin;
    thread->pin = thread->seat = thread->refuge = thread->last_cpu = -1;
    thread->weight.state = site->weight.state;
    thread->behaves_as_worker = site->pool;
    thread->beside = site->pool ? SECOND / 2 : 0;
    thread->unworked_for = site->pool ? 0 : LATELY;
    if (creator) {
        thread->creator = creator;
        thread->creator_id = creator->id;
        creator->started_threads = true;
    }
    if (++site->live > site->peak && !site->anonymous)
        site->peak = site->live;
}

void facts_end(struct facts *thread) {
    thread->site->live--;
    thread->id = 0;
}

void facts_observe_exit(struct facts *thread, int64_t now, int64_t life, int64_t run) {
    struct site_facts *site = thread->site;
    /* Of a thread that lived longer, the sweeps have told more than its totals can. */
    if (thread->age < SECOND / 4 && life < SECOND && !site->anonymous)
        weight_observe_exit(&site->weight, &site->window, now, life, run);
}

struct facts *facts_creator(const struct facts *thread) {
    return thread->creator && thread->creator->id == thread->creator_id ? thread->creator : NULL;
}

static void observe_launches(struct facts *thread, struct sample sample) {
    thread->silent_for = sample.launches ? 0 : thread->silent_for + sample.span;
    /* A host may launch one graph and then spin for many sweeps on its answer. */
    thread->launching =
        sample.launches || (thread->launched && thread->busy_for && thread->silent_for < SECOND);
    if (thread->launching)
        thread->launch_credit = at_most(thread->launch_credit + sample.span, CREDIT_LIMIT);
}

bool facts_observe(struct facts *thread, struct sample sample, uint64_t seed) {
    bool rising =
        thread->narrowed && thread->rule != RULE_HELPER && weight_is_rising(thread->sample, sample);
    bool busy = weight_is_busy(sample);
    thread->sample = sample;
    /* The run that takes a new thread to its first sleep is no waking. */
    thread->woken |= sample.run > 0 && thread->age >= 10 * NS_PER_MS;
    thread->age += sample.span;
    thread->busy_for = busy ? thread->busy_for + sample.span : 0;
    thread->idle_for = busy ? 0 : thread->idle_for + sample.span;
    bool worked = thread->age > INFANCY && sample.run * 50 > sample.span;
    thread->unworked_for = worked ? 0 : thread->unworked_for + sample.span;
    /* One call can last for many sweeps. */
    bool in_call = sample.calls || (busy && thread->runtime_host);
    thread->uncalled_for = in_call ? 0 : thread->uncalled_for + sample.span;
    observe_launches(thread, sample);
    weight_observe(&thread->weight, sample, thread->narrowed, thread->woken);
    starve_observe(&thread->starve, sample, thread->held, seed + thread->id);
    return (rising && !facts_heavy(thread)) || thread->starve.strikes;
}

static void compare_launches(struct facts *threads) {
    bool any = false;
    facts_each (thread, threads)
        any |= thread->launching;
    facts_each (thread, threads) {
        thread->outlaunched =
            thread->launching ? 0 : thread->outlaunched + (any ? thread->sample.span : 0);
        /* A prefill thread starts from nothing at each prompt. */
        if (thread->outlaunched > SECOND / 2 && !thread->was_launch_host)
            thread->launch_credit = 0;
    }
}

static void compare_with_hosts(struct facts *threads) {
    bool decoding = false;
    facts_each (thread, threads)
        decoding |= thread->role == ROLE_HOST &&
                    (thread->launched ? thread->launching : thread->busy_for > 0);
    facts_each (thread, decoding ? threads : NULL) {
        int64_t span = thread->role == ROLE_HOST ? 0 : thread->sample.span;
        thread->beside = thread->busy_for ? at_most(thread->beside + span, BESIDE_LIMIT)
                                          : -at_most(span - thread->beside, BESIDE_LIMIT);
    }
}

/* Threads that work in parallel, each too little to be heavy, run one after another on a
 * spare CPU. */
static void release_jostling_crews(struct facts *threads) {
    facts_each (thread, threads)
        thread->site->crew = 0;
    facts_each (thread, threads)
        thread->site->crew += thread->narrowed && weight_is_jostled(thread->sample);
    facts_each (thread, threads)
        if (thread->site->crew > 1 && thread->narrowed && weight_is_jostled(thread->sample))
            weight_turn_heavy(&thread->weight);
}

/* A site is as heavy as its heaviest thread, so that one which holds both kinds starts threads
 * wide. */
static void teach_sites(struct facts *threads) {
    facts_each (thread, threads)
        thread->site->taught = thread->site->anonymous;
    facts_each (thread, threads) {
        if (!thread->site->taught && thread->weight.state == WEIGHT_HEAVY && thread->busy_for) {
            weight_turn_heavy(&thread->site->weight);
            thread->site->taught = true;
        }
    }
    facts_each (thread, threads) {
        struct site_facts *site = thread->site;
        if (site->taught || thread->role != ROLE_HELPER || thread->weight.state != WEIGHT_LIGHT ||
            !thread->woken || !thread->sample.run)
            continue;
        if (site->weight.state == WEIGHT_UNKNOWN)
            site->weight.state = WEIGHT_LIGHT;
        weight_stay_light(&site->weight, thread->sample.span);
        site->taught = true;
    }
}

void facts_compare(struct facts *threads) {
    compare_launches(threads);
    compare_with_hosts(threads);
    release_jostling_crews(threads);
    teach_sites(threads);
}

bool facts_pinned(const struct facts *thread) {
    return thread->pin >= 0 && thread->pin_lasting;
}

bool facts_worked_lately(const struct facts *thread) {
    return thread->unworked_for < LATELY;
}

bool facts_heavy(const struct facts *thread) {
    if (thread->role != ROLE_HELPER || thread->rule == RULE_HELPER)
        return false;
    return thread->rule == RULE_HEAVY || thread->weight.state == WEIGHT_HEAVY;
}

bool facts_light(const struct facts *thread) {
    if (thread->role != ROLE_HELPER || facts_heavy(thread))
        return false;
    /* Go moves its calls from thread to thread, and each would pass its mask to a pool. */
    if (thread->called && !thread->launched && thread->rule != RULE_HELPER &&
        thread->started_threads)
        return false;
    return thread->rule == RULE_HELPER || thread->origin == ORIGIN_SERVICE ||
           thread->weight.state == WEIGHT_LIGHT;
}
