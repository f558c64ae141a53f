/* The board: one page of shared memory on which sibling processes show each other their calls.
 *
 * Processes share a board only if they have the same user, cgroup, priority and CPUs. Each writes
 * its own slot, and reads the others' to choose a width (plan/threads/siblings.h). There is no lock
 * and no pointer on it, so a sibling that dies or writes nonsense can change nothing but a width.
 *
 * The page is a System V segment that is marked for removal as soon as it is made. Linux still lets
 * others attach it, and frees it when the last of them ends, even by kill -9. Unlike a file,
 * it cannot be truncated under a reader. */
#pragma once

#include "shim/placer/peers.h"

#include <stdatomic.h>

/* The counter in this process's slot, or NULL while it shows no calls. A pointer that a thread has
 * read stays valid after the process has left the board. */
extern _Atomic uint32_t *_Atomic board_counter;

/* Joins, changes or leaves a board to suit what the sweep has found. `demand` is as in struct
 * sibling, or 0 to show no calls. Call these two on the thread that
 * sweeps, without the lock. */
void board_follow(const struct peers *peers, int demand);
void board_leave(void);
/* In a forked child, which must not write in its parent's slot. */
void board_forget(void);

/* The CPUs that siblings leave to this process, or 0 if it shows no calls itself. Any thread may
 * ask, and it never waits. */
int board_room(void);

static inline void board_show_calls(uint64_t calls) {
    _Atomic uint32_t *counter = atomic_load_explicit(&board_counter, memory_order_acquire);
    if (counter)
        atomic_store_explicit(counter, (uint32_t)calls, memory_order_relaxed);
}
