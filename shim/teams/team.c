#include "shim/teams/team.h"

#include <stdatomic.h>
#include <sys/param.h>
#include <unistd.h>

static const struct team_observer *observer;

static atomic_int live_limit; /* 0 until it is known */
static atomic_bool pinned;
static _Atomic enum idling idling;
static _Atomic uint64_t last_step;
static struct { atomic_int from, to; } lowered[RUNTIME_COUNT];

static _Thread_local bool has_called;
static _Thread_local _Atomic uint64_t *calls;

/* The value of the first of these variables that is set and not empty, or NULL. */
static const char *first_set(const char *const *names) {
    const char *name = runtime_first_set(names, environ);
    return name ? text_variable(environ, name) : NULL;
}

void team_start(const struct team_observer *given) {
    observer = given;
}

void team_forget(void) {
    last_step = 0;
    has_called = false;
    calls = NULL;
}

void team_follow(const struct team_decision *decision) {
    live_limit = decision->live.threads;
    pinned = decision->pinned_by_engine;
    idling = decision->idling;
}

void team_count_calls_in(_Atomic uint64_t *counter) {
    has_called = true;
    calls = counter;
}

struct team team_fit(enum runtime_id id, int asked, struct unsafe_counts unsafe) {
    struct team team = observer->fit(id, asked, unsafe);
    lowered[id].from = team.now < team.asked ? team.asked : 0;
    lowered[id].to = team.now;
    return team;
}

bool team_keeps_count(enum runtime_id id) {
    const char *given = first_set(runtime_table[id].variables);
    if (!given)
        return false;
    given = text_skip_space(given);
    int64_t count = text_take_number(&given);
    lowered[id].from = 0;
    if (count > 0 && count <= CPU_LIMIT)
        observer->note_count(id, (int)count, (int)count, COUNT_SET_BY_USER);
    return true;
}

const char *team_answer_count(enum runtime_id id, struct unsafe_counts unsafe) {
    static _Atomic uint64_t answers[RUNTIME_COUNT]; /* each holds a text; "-" is none */
    const char *answer = (char *)&answers[id];
    if (team_keeps_count(id))
        return NULL;
    if (!answers[id]) {
        uint64_t none = 0, word = 0;
        struct text text = text_in((char *)&word, sizeof word);
        struct team team = team_fit(id, 0, unsafe);
        text_add(&text, team.now < team.asked ? "%d" : "-", team.now);
        atomic_compare_exchange_strong(&answers[id], &none, word);
    }
    return *answer == '-' ? NULL : answer;
}

int team_fit_step(enum runtime_id id, int asked) {
    if (!has_called) {
        has_called = true;
        observer->first_call();
    }
    if (calls)
        atomic_fetch_add_explicit(calls, 1, memory_order_relaxed);
    /* The limits are worked out only for a process that has a team. */
    if (!last_step)
        observer->note_count(id, asked, asked, COUNT_FITTED);
    int limit = live_limit, now = limit ? MIN(asked, limit) : asked;
    uint64_t step = (uint64_t)asked << 32 | (uint64_t)now;
    if (step != last_step) {
        last_step = step;
        observer->note_count(id, asked, now, COUNT_FITTED);
    }
    return now;
}

int team_lowered_from(enum runtime_id id, int now) {
    return lowered[id].to == now ? lowered[id].from : 0;
}

void team_restore(enum runtime_id id) {
    int count = atomic_exchange(&lowered[id].from, 0);
    observer->note_count(id, count, count, COUNT_FITTED);
}

bool team_is_pinned(void) {
    return pinned;
}

bool team_is_bound_by_openmp(void) {
    const char *bind = first_set((const char *[]){"OMP_PROC_BIND", NULL});
    return (bind && !text_same(bind, "false")) ||
           first_set((const char *[]){"OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY", NULL});
}

enum idling team_idling(void) {
    return idling;
}

bool team_keeps_waiting(enum runtime_id id) {
    return first_set(runtime_table[id].wait_variables);
}

enum team_wait team_choose_waiting(enum runtime_id id, bool can_follow) {
    return observer->choose_waiting(id, can_follow);
}
