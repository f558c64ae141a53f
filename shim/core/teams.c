#include "shim/core/teams.h"

#include "shim/core/own_thread.h"
#include "shim/core/self.h"
#include "shim/core/start.h"

#include <unistd.h>

static struct { atomic_int from, to; } lowered[RUNTIME_COUNT];

/* In a forked child, an adapter's report may be the first of our code to run. A runtime may also
 * report from its constructor, before we have been told that it is loaded. */
static bool enter(enum runtime_id id) {
    if (!start_library() || !state_enter())
        return false;
    placer_note_runtime(&placer, id);
    placer.openmp_binds = team_is_bound_by_openmp();
    return true;
}

static void leave(void) {
    state_leave();
    own_thread_adjust();
}

/* The value of the first of these variables that is set and not empty, or NULL. */
static const char *first_set(const char *const *names) {
    const char *name = runtime_first_set(names, environ);
    return name ? text_variable(environ, name) : NULL;
}

bool team_levers_are_on(void) {
    return settings.threads_mode || settings.wait;
}

void team_note_loaded(enum runtime_id id) {
    if (enter(id))
        leave();
}

static void add_levers(enum runtime_id id, struct levers more) {
    struct levers levers = placer.teams.of[id].levers;
    levers.count = more.count ? more.count : levers.count;
    levers.wait = more.wait ? more.wait : levers.wait;
    levers.width = more.width && !team_records[id].has_lost_width ? more.width : levers.width;
    placer_note_levers(&placer, id, levers);
}

void team_add_levers(enum runtime_id id, struct levers levers) {
    if (!enter(id))
        return;
    add_levers(id, levers);
    leave();
}

void team_drop_width(enum runtime_id id) {
    if (atomic_exchange(&team_records[id].has_lost_width, true) || !start_library() ||
        !state_enter())
        return;
    struct levers levers = placer.teams.of[id].levers;
    levers.width = LEVER_NONE;
    placer_note_levers(&placer, id, levers);
    leave();
}

struct fitted_count team_fit(enum runtime_id id, int asked, struct avoided_counts avoided) {
    if (!enter(id))
        return (struct fitted_count){.unfitted = asked, .count = asked};
    struct fitted_count fitted = placer_fit_team(&placer, id, asked, true, avoided, self_record());
    add_levers(id, (struct levers){.count = LEVER_AT_START});
    lowered[id].from = fitted.count < fitted.unfitted ? fitted.unfitted : 0;
    lowered[id].to = fitted.count;
    leave();
    return fitted;
}

void team_leave_count(enum runtime_id id, int count) {
    if (!enter(id))
        return;
    placer_fit_team(&placer, id, count, false, NO_AVOIDED_COUNTS, self_record());
    leave();
}

bool team_keeps_count(enum runtime_id id) {
    const char *given = first_set(runtime_table[id].variables);
    if (!given)
        return false;
    given = text_skip_space(given);
    int64_t count = text_take_number(&given);
    lowered[id].from = 0;
    if (count > 0 && count <= CPU_LIMIT && enter(id)) {
        placer_note_variable(&placer, id, (int)count);
        leave();
    }
    return true;
}

const char *team_answer_count(enum runtime_id id, struct avoided_counts avoided) {
    static _Atomic uint64_t answers[RUNTIME_COUNT]; /* each holds a string; "-" means no answer */
    const char *answer = (char *)&answers[id];
    if (team_keeps_count(id))
        return NULL;
    if (!answers[id]) {
        uint64_t none = 0, word = 0;
        struct text text = text_in((char *)&word, sizeof word);
        struct fitted_count fitted = team_fit(id, 0, avoided);
        text_add(&text, fitted.count < fitted.unfitted ? "%d" : "-", fitted.count);
        atomic_compare_exchange_strong(&answers[id], &none, word);
    }
    return *answer == '-' ? NULL : answer;
}

int team_lowered_from(enum runtime_id id, int count) {
    return lowered[id].to == count ? lowered[id].from : 0;
}

void team_report_count(enum runtime_id id, int count) {
    struct team_usage usage = team_records[id].usage;
    if (count > 0 && count <= CPU_LIMIT && usage.count != count)
        team_records[id].usage = (struct team_usage){.count = (uint16_t)count};
}

bool team_keeps_waiting(enum runtime_id id) {
    return first_set(runtime_table[id].wait_variables);
}

void team_leave_waiting(enum runtime_id id, const char *why) {
    if (!enter(id))
        return;
    placer_leave_waiting(&placer, id, why);
    leave();
}

bool team_sets_waiting(void) {
    if (!start_library() || !state_enter())
        return false;
    bool sets = placer_decide(&placer)->teams.sets_waiting;
    state_leave();
    return sets;
}

enum idling team_fix_waiting(enum runtime_id id) {
    if (!enter(id))
        return IDLE_SPINS;
    enum idling idling = placer_fix_waiting(&placer, id);
    add_levers(id, (struct levers){.wait = LEVER_AT_START});
    leave();
    return idling;
}

void team_add_spin_word(enum runtime_id id, struct spin_word *word) {
    if (!enter(id))
        return;
    word->next = team_records[id].spin_words;
    atomic_thread_fence(memory_order_release); /* another thread may fork at any moment */
    team_records[id].spin_words = word;
    add_levers(id, (struct levers){.wait = LEVER_LIVE});
    leave();
}

enum idling team_idling(enum runtime_id id) {
    return team_records[id].idling;
}

bool team_pollers_nap(enum runtime_id id) {
    return team_records[id].pollers_nap;
}

bool team_is_pinned(enum runtime_id id) {
    return team_records[id].pinned;
}

bool team_is_bound_by_openmp(void) {
    const char *bind = first_set((const char *[]){"OMP_PROC_BIND", NULL});
    return (bind && !text_same(bind, "false")) ||
           first_set((const char *[]){"OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY", NULL});
}
