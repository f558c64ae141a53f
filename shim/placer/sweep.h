/* One look at every thread: samples each, finds new ones, and places them all. Call these without
 * the lock, always from the same thread. /proc is read while the lock is released. */
#pragma once

#include "shim/placer/placer.h"

struct sweep {
    struct placer *placer;
    unsigned count;
    struct reading *readings;
    struct usage_reading usage;
};

/* 0 or -errno. sweep_close is due either way. */
int sweep_open(struct sweep *sweep, struct placer *placer);
void sweep_close(struct sweep *sweep);
/* True if the next sweep should come soon. */
bool sweep_run(struct sweep *sweep);
/* Adds the threads that are not in the table yet, to be placed at once or after the next sweep. */
void sweep_find_threads(struct sweep *sweep, bool at_once);
