/* Width: how many threads one call uses. It is the lasting limit, less what neighbours use, divided
 * among the calls in flight, and it is never more than the program's own count.
 *
 * The decision has two halves. width_decide runs at each sweep and finds the limits. width_of_call
 * runs as each call begins, on the engine's own thread, and only does a little arithmetic. */
#pragma once

#include "plan/threads/situation.h"
#include "plan/threads/team_facts.h"
#include "plan/threads/thread.h"

/* The limits of a team_decision, small enough to be read in one atomic load. A limit of 0 is none.
 */
struct width_limits {
    _Alignas(8) uint16_t live;
    uint16_t lasting, steady;
    bool follows_load, callers_mask_counts;
};

/* What a thread knows as it begins a call. */
struct width_request {
    int count;       /* the program's own, at least 1 */
    int mask_cpus;   /* in the mask that the program has given this thread */
    int calls;       /* in flight in this process, this one included */
    int room;        /* the CPUs that siblings' calls leave to this process; 0 if unknown */
    bool repeatable; /* the program has told the runtime that results must repeat */
};

/* What made a call narrower than its count. */
enum narrowing { NOT_NARROWED, BY_LIMIT, BY_STEADY_LIMIT, BY_MASK, BY_NEIGHBOURS, BY_OTHER_CALLS };

struct width {
    int threads;
    enum narrowing narrowing;
};

static inline struct width width_at_most(struct width width, int most, enum narrowing narrowing) {
    return most && most < width.threads ? (struct width){most, narrowing} : width;
}

static inline struct width width_of_call(struct width_limits limits, struct width_request call) {
    struct width width = {call.count, NOT_NARROWED};
    if (!limits.follows_load)
        return width_at_most(width, limits.lasting, BY_LIMIT);
    if (call.repeatable)
        return width_at_most(width, limits.steady, BY_STEADY_LIMIT);
    width = width_at_most(width, limits.lasting, BY_LIMIT);
    width = width_at_most(width, limits.callers_mask_counts ? call.mask_cpus : 0, BY_MASK);
    /* Workers that give themselves masks have divided the CPUs already. */
    bool has_own_mask = call.mask_cpus && call.mask_cpus < limits.lasting;
    int live = call.room && call.room < limits.live && !has_own_mask ? call.room : limits.live;
    width = width_at_most(width, live, BY_NEIGHBOURS);
    if (call.calls == 1)
        return width;
    int share = live / call.calls;
    return width_at_most(width, share ? share : 1, BY_OTHER_CALLS);
}

/* A step of teams_decide. */
void width_decide(struct team_decision *decision, const struct situation *situation,
                  struct thread *threads);
/* The limits that the calls of one runtime go by. */
struct width_limits width_limits_of(const struct team_decision *decision, const struct team *team);
/* The limit behind a call's width, for messages. */
struct team_limit width_explain(const struct team_decision *decision, struct width width);
