/* Counts the engines under libplace that compute on the same CPUs.
 *
 * Each binds an abstract Unix socket whose name holds a hash of its CPUs and the lowest free slot
 * number. Nothing is sent, so no engine can block another, and the kernel frees the name however
 * its owner ends. Call on the thread that sweeps; no lock is needed. */
#pragma once

#include "plan/base/cpuset.h"
#include "plan/threads/crowding.h"

struct peers {
    long fd; /* 0 is none */
    int slot;
    uint64_t cpus_hash;
};

/* Lets the others count this engine, and fills in the window's `engines` and `rank`. */
void peers_join(struct peers *peers, const struct cpuset *cpus, struct crowding_window *window);
void peers_leave(struct peers *peers);
