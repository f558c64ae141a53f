/* Where the placer and a runtime's adapter meet: one small record for each team. The adapter reads
 * it on the engine's hot path, so everything in it is atomic and needs no lock. */
#pragma once

#include "plan/threads/width.h"

#include <stdatomic.h>

/* The latest call of a team, or the latest count that its program has set. */
struct team_usage {
    _Alignas(8) uint16_t count;
    uint16_t width;     /* 0 if no call has been made with this count */
    uint32_t narrowing; /* an enum narrowing */
};

/* A word in a runtime's memory that tells its idle workers how long to spin. Such a runtime has no
 * moment at which its adapter could read the record, so the placer writes the word for it. */
struct spin_word {
    _Atomic uint64_t *address;
    uint64_t spins[IDLING_COUNT];
    uint64_t most_unless_pool_fits; /* an upper bound, while the pool has more threads than CPUs */
    struct spin_word *next;
};

struct team_record {
    /* The placer publishes these, after each decision. */
    _Alignas(64) _Atomic struct width_limits limits;
    _Atomic enum idling idling;
    atomic_bool pollers_nap;
    atomic_bool pinned; /* the engine has pinned threads of its team */

    /* The adapter reports these, and the placer takes them in before each decision. */
    _Atomic struct team_usage usage;
    atomic_bool has_lost_width;   /* see team_drop_width */
    struct spin_word *spin_words; /* changed under the lock */
};
