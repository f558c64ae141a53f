/* The facts about a process's teams, of which it has one for each runtime, and what has been
 * decided for them. Each part has one writer, which its comment names. */
#pragma once

#include "plan/threads/contention.h"
#include "plan/threads/runtime_table.h"
#include "plan/threads/team_limit.h"

/* What a worker does when it has no work. From IDLE_SPINS_BARELY on, this counts as sleeping. */
enum idling {
    IDLE_SPINS,         /* as its runtime has it */
    IDLE_SPINS_BRIEFLY, /* across the gaps within a request, but not across those between two */
    IDLE_SPINS_BARELY,  /* only a little longer than it takes to wake a worker */
    IDLE_SLEEPS,
    IDLE_DEFERS, /* it sleeps, and when it is woken it comes late, so that the host does the work */
    IDLING_COUNT
};

/* How long a worker spins under IDLE_SPINS_BARELY, in nanoseconds. If that were less than a wake-up
 * takes, a thread that waits for a sleeper would fall asleep too, and the two would go on in turn.
 */
#define BARE_SPIN 60000

static inline bool idling_is_sleep(enum idling idling) {
    return idling >= IDLE_SPINS_BARELY;
}

struct team {
    /* The placer writes these, from what the runtime's adapter reports. */
    bool loaded;
    struct levers levers;    /* that are really attached in this process */
    int unfitted;            /* the count that it would have without us; 0 until it has a count */
    int count;               /* the count that it has */
    struct team_limit limit; /* why `count` is less than `unfitted`, if it is */
    bool count_by_variable;  /* the user has set the runtime's own variable */
    bool called;             /* a call that has a width has begun */
    int width;               /* of the latest such call */
    struct team_limit width_limit; /* why `width` is less than `count`, if it is */
    enum idling idling;            /* what was chosen, if its waiting is set at the start */
    const char *why_waiting_stays; /* if it has no lever for waiting, and there is more to say */

    /* The teams_observe functions write these. */
    int64_t run; /* its threads' CPU time in the window that is open */
    double load; /* in CPUs, over the last second or so */
};

/* Starts zeroed. Beside `of`, the teams_observe functions write it. */
struct teams {
    struct team of[RUNTIME_COUNT];
    struct crowding crowding;
    struct contention contention;
    int64_t computing_left; /* they count as computing for this much longer */
    int64_t serving_left;   /* the same for having any work, however light */
    int64_t throttled_left; /* their quota counts as short for this much longer */
    int64_t crowded_for;    /* with no lever to answer it */
    int count_to_advise;
    double idle_in_calls; /* the share of the last seconds spent in calls that only waited */
};

/* Starts zeroed, and is kept from one decision to the next. */
struct team_decision {
    /* width_decide writes these. All the calls in flight share one such limit. */
    struct team_limit lasting; /* from settings, masks and the quota */
    struct team_limit live;    /* the same, less what neighbours use */
    struct team_limit steady;  /* the first lasting limit that was found, for repeatable results */
    bool follows_load;         /* the settings let width follow neighbours and other calls */
    bool callers_mask_counts;  /* a call is no wider than the mask of the thread that makes it */
    bool pool_has_hosts_mask;
    struct cpuset cpus; /* that count for the teams */

    /* waiting_decide writes these. */
    bool sets_waiting;
    enum idling idling;
    enum idling lasting_idling;     /* for a pool whose waiting cannot change later */
    bool pollers_nap;               /* the program's own threads, where they wait by yielding */
    bool spares_quota, beside_pool; /* two of the reasons to sleep */

    /* teams_decide writes the rest. */
    enum runtime_id busiest;
    bool
        busiest_computes; /* it may be first merely because it is loaded, and the others idle too */
    bool may_have_pool;   /* a runtime is loaded, and there are several threads */
    bool on_cpu;          /* there is a team, and no thread has launched GPU work */
    bool resizes;         /* some team makes calls whose width follows its neighbours */
    int per_call_size;    /* of a team whose count is live; 0 if there is none */
    bool pinned_by_engine;
    bool pool_fits[RUNTIME_COUNT]; /* the sweep sees the runtime's workers, and a CPU for each */
    int demand;                    /* as in struct sibling; 0 if siblings should ignore our calls */
    bool counts_peers;             /* it computes, and gives way by its width or by sleeping */
    struct team_limit exceeded;    /* a limit that we cannot enforce; `threads` is 0 if none */
    bool suits_pins;               /* they compute in parallel, with their CPUs to themselves */
};

/* Whether the team's width is at work, so that it and not the count says how many threads run. */
static inline bool team_has_width(const struct team *team) {
    return team->levers.width && team->called;
}

/* The threads that one call of the team has used lately. */
static inline int team_size(const struct team *team) {
    return team_has_width(team) ? team->width : team->count;
}

/* The team whose threads a runtime computes on. That is an OpenMP runtime's, or else its own. */
const struct team *team_pool_of(const struct teams *teams, enum runtime_id id);
/* Fills in the teams that have a count, busiest first, and returns their number. */
int team_order_by_load(const struct teams *teams, enum runtime_id order[RUNTIME_COUNT]);
bool team_is_busy(const struct team *team);
