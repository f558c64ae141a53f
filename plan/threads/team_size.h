/* The size that a team should have: the lower of its limit (team_limit.h) and what its neighbours
 * leave (crowding.h). For a team that cannot be resized, the size to advise. */
#pragma once

#include "plan/threads/crowding.h"
#include "plan/threads/decide.h"

/* Starts zeroed, and is kept from one call to the next. */
struct team_size {
    struct team_limit live;
    struct team_limit without_neighbours; /* for a runtime that is sized only once */
    bool pinned_by_engine;

    bool pool_has_hosts_mask, has_peers;
    struct crowding crowding;
    int64_t computing_left; /* it counts as computing for this much longer */
    int64_t crowded_for;    /* with no way to resize it */
    int count_to_advise;
};

struct team_situation {
    enum mode mode; /* of PLACE_THREADS; off while placement is switched off */
    const struct settings *settings;
    const struct machine *machine; /* these two are not looked at if the mode is off */
    const struct plan *plan;
    const struct cpuset *allowed;
    int live_size; /* as a runtime that can be resized last reported it; else 0 */
};

/* For every window. */
void team_size_observe_load(struct team_size *size, const struct crowding_window *window);
bool team_size_is_computing(const struct team_size *size);
/* For the windows that have all their fields. `seed` differs between processes. */
void team_size_observe_neighbours(struct team_size *size, const struct crowding_window *window,
                                  bool can_resize, uint64_t seed);
/* Sets the two limits, and `cpus` to the CPUs that count for the team. */
struct team_facts team_size_decide(struct team_size *size, struct cpuset *cpus,
                                   const struct team_situation *situation, struct thread *threads);
