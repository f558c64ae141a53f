/* A process's teams, one for each runtime, and the decisions on their counts and their waiting.
 *
 * A count follows the limits that last (team_limit.h), and is set once for each pool, by
 * teams_count_at_start. The rest is teams_decide, a step of decide(). Only a count that no program
 * can read back also follows the neighbours (crowding.h). Every other team answers those by how it
 * waits (waiting.h). */
#pragma once

#include "plan/threads/situation.h"
#include "plan/threads/team_limit.h"
#include "plan/threads/thread.h"
#include "plan/threads/waiting.h"

/* What the library does about a team's waiting. */
enum team_wait { TEAM_WAITS_UNCHANGED, TEAM_WAIT_FOLLOWS, TEAM_SPINS_BRIEFLY, TEAM_NEVER_SPINS };

/* What an idle worker does for now, in a team whose waiting follows. */
enum idling { IDLE_SPINS, IDLE_SPINS_BRIEFLY, IDLE_SLEEPS, IDLE_DEFERS, IDLING_COUNT };

struct team {
    /* What its runtime asked for last, and was given. `asked` is 0 while there is no such team. */
    int asked, now;
    enum team_count { COUNT_FITTED, COUNT_SET_BY_USER } count;
    struct team_limit limit; /* the reason, where `now` is less than `asked` */
    enum team_wait wait;

    int64_t run; /* of its threads, in the window that is open */
    double load; /* in CPUs, over the last second or so */
};

/* Starts zeroed. placer.c writes each team's counts, limit and `wait`, as its runtime reports them
 * or asks for them. The teams_observe functions write the rest, for the sweep. */
struct teams {
    struct team of[RUNTIME_COUNT];
    struct crowding crowding;
    struct waiting waiting;
    int64_t computing_left; /* they count as computing for this much longer */
    int64_t crowded_for;    /* with no lever to answer it */
    int count_to_advise;
};

/* Written by teams_decide. Starts zeroed, and is kept from one call to the next. */
struct team_decision {
    struct team_limit lasting, live;
    enum sleep_cause {
        SPINS,
        SLEEPS_AS_SET,
        SLEEPS_UNDER_QUOTA,
        SLEEPS_CONTENDED,
        SLEEPS_BESIDE_POOL
    } sleep;
    enum idling idling;
    bool sets_waiting;
    bool sleep_lasts; /* at full load they would sleep, whatever else runs */
    enum runtime_id busiest;
    bool on_cpu;                /* there is a team, and no thread has launched GPU work */
    int live_size;              /* of a team that follows `live`; else 0 */
    bool resizes;               /* that team also follows its neighbours */
    bool counts_peers;          /* it computes, and gives way by its count or by sleeping */
    struct team_limit exceeded; /* a limit that we cannot enforce; `threads` is 0 if none */
    bool suits_pins;            /* they compute in parallel, with their CPUs to themselves */
    bool gnu_pools_fit;         /* the sweep sees GNU OpenMP's workers, and a CPU for each */
    bool pinned_by_engine, pool_has_hosts_mask;
    struct cpuset cpus; /* that count for the teams */
};

/* Threads of this runtime have used so much CPU time. */
void teams_observe_run(struct teams *teams, enum runtime_id id, int64_t run);
/* For every window. */
void teams_observe_load(struct teams *teams, const struct crowding_window *window);
/* For the windows that have all their fields. `seed` differs between processes. */
void teams_observe_neighbours(struct teams *teams, const struct team_decision *decision,
                              const struct crowding_window *window, uint64_t seed);

void teams_decide(struct team_decision *decision, const struct situation *situation,
                  struct thread *threads);

/* Counts at which a runtime could fail; 0 is none. */
struct unsafe_counts {
    int first, second;
};
#define ALL_COUNTS_SAFE ((struct unsafe_counts){0})
bool teams_count_is_unsafe(struct unsafe_counts unsafe, int count);

/* The team of a runtime that is about to size its pool, on a thread that may use `cpus`, which are
 * overwritten. `asked` is 0 for the runtime's default. In place of an `unsafe` count, `auto` takes
 * the next safe one. */
struct team teams_count_at_start(const struct situation *situation, enum runtime_id id, int asked,
                                 struct unsafe_counts unsafe, struct cpuset *cpus);
/* How a runtime should wait whose pool is about to be made. With `can_follow`, a pool that is
 * made for it can change its waiting later. */
enum team_wait teams_wait_at_start(const struct team_decision *decision, enum runtime_id id,
                                   bool can_follow);

/* The team whose threads this one computes on: an OpenMP runtime's, or its own. */
const struct team *teams_pool_of(const struct teams *teams, enum runtime_id id);
/* Fills in the teams that there are, busiest first, and returns their number. */
int teams_by_load(const struct teams *teams, enum runtime_id order[RUNTIME_COUNT]);
