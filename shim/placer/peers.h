/* How engines under libplace on one machine see each other, with no daemon.
 *
 * An engine binds abstract Unix sockets with agreed names, and finds the others' by connecting.
 * Nothing is sent, so no engine can block another, and the kernel frees a name however its owner
 * ends. Anyone can bind such a name, so the number of peers only
 * says how to answer a shortage that has been measured. Call on the thread that sweeps; no lock is
 * needed. */
#pragma once

#include "plan/base/cpuset.h"
#include "plan/threads/crowding.h"
#include "plan/threads/siblings.h"

/* The engines that compute on exactly the same CPUs, and give way in the same manner: by resizing,
 * or by sleeping. Each binds a name that holds a hash of both and a slot number. That is the
 * slot that it had before, or else the lowest free one. */
struct peers {
    long fd;  /* 0 is none */
    int slot; /* SIBLING_LIMIT if all were taken */
    uint64_t hash;
    int cpus, others; /* the number of those CPUs, and of the other engines, at the last look */
};

/* Lets the others count this engine, and fills in the window's `engines` and `rank`. */
void peers_join(struct peers *peers, const struct cpuset *cpus, bool resizes,
                struct crowding_window *window);
void peers_leave(struct peers *peers);
