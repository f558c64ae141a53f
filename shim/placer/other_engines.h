/* How engines under libplace on one machine see each other, with no daemon.
 *
 * An engine binds abstract Unix sockets with agreed names, and finds the others' by connecting.
 * Nothing is sent, so no engine can block another, and the kernel frees a name however its owner
 * ends. Call on the thread that sweeps; no lock is needed. */
#pragma once

#include "plan/base/cpuset.h"
#include "plan/threads/crowding.h"

/* The engines that compute on exactly the same CPUs. Each binds a name that holds a hash of those
 * CPUs and the lowest free slot number. */
struct peers {
    long fd; /* 0 is none */
    int slot;
    uint64_t cpus_hash;
};

/* Lets the others count this engine, and fills in the window's `engines` and `rank`. */
void peers_join(struct peers *peers, const struct cpuset *cpus, struct crowding_window *window);
void peers_leave(struct peers *peers);

/* The cores on which an engine has busy pinned threads. It binds a name for each. A core goes by
 * the number of its lowest CPU. */
struct claims {
    struct cpuset ours, theirs;
    uint16_t fds[CPU_LIMIT];
};

/* Finds out which of `cores` other engines have claimed. */
void claims_find_theirs(struct claims *claims, const struct cpuset *cores);
/* Claims `cores` and releases all others. One that is taken already is added to `theirs`. */
void claims_hold(struct claims *claims, const struct cpuset *cores);
