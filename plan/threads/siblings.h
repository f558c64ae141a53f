/* How many CPUs the calls of sibling processes leave to this one, at this very moment.
 *
 * The sweep sees a sibling that stays busy. At a light load, two requests overlap for only a few
 * milliseconds, which is over before any sweep. Siblings therefore show each other a counter of
 * their calls (shim/core/board.h), and this is how a process reads those counters. */
#pragma once

#include "plan/base/clock.h"

enum { SIBLING_LIMIT = 32 };

/* What one sibling shows. It comes from another process, so any value must be harmless. */
struct sibling {
    uint32_t calls; /* changes as a call begins and as it ends, and is odd in between */
    int demand;     /* the threads that a call would keep busy if it had the CPUs */
};

/* Starts zeroed. */
struct sibling_watch {
    int64_t looked_at;
    uint32_t calls[SIBLING_LIMIT];
    int64_t changed_at[SIBLING_LIMIT];
    int room; /* the least that was left lately */
    int64_t room_until;
};

/* Takes one look at the siblings, and returns how many of `cpus` this process's calls may use. It
 * is an even share of what is left by those that want less than such a share. Where the CPUs do not
 * divide evenly, the lowest slots get one more. */
int siblings_observe(struct sibling_watch *watch, const struct sibling siblings[SIBLING_LIMIT],
                     int own_slot, int cpus, int64_t now);
