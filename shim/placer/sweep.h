/* One look at the threads: samples them, finds new ones, and places them. Call these without the
 * lock, always from the same thread. Files are read while the lock is released. */
#pragma once

#include "shim/placer/peers.h"
#include "shim/placer/placer.h"
#include "shim/placer/sample.h"

/* The time until a sweep that should come soon. */
#define SWEEP_HURRIED_PERIOD (15 * NS_PER_MS)

struct sweep {
    struct placer *placer;
    unsigned count;
    struct reading *readings;
    struct usage_reading usage;

    int64_t process_run; /* the whole process's CPU time at the last sweep; 0 if it was not read */
    bool check_all_dormant;
    unsigned still; /* sweeps in a row that found no thread to have run */

    bool wants_window; /* a team is about to be resized, so the next window should be short */
    bool in_quota;     /* the last window was of the quota's CPUs, and not of the machine's */
    bool works;        /* the engine did, before the last sweep */
    struct peers peers;
    int demand; /* the team_decision's, for use without the lock */
};

/* 0 or -errno. sweep_close is due either way. */
int sweep_open(struct sweep *sweep, struct placer *placer);
void sweep_close(struct sweep *sweep);
/* True if the next sweep should come soon. */
bool sweep_run(struct sweep *sweep);
/* Adds the threads that are not in the table yet, to be placed at once or after the next sweep. */
void sweep_find_threads(struct sweep *sweep, bool at_once);
