/* The one module that sets masks. Call with the lock held, unless a function says otherwise. */
#pragma once

#include "shim/placer/table.h"

/* The kernel's mask for a thread; 0 is the caller. */
bool apply_read(pid_t tid, struct cpuset *mask);
/* Whether the thread still has the mask that we believe it has. */
bool apply_verify(const struct thread *thread);

/* Gives the thread the mask that was decided for it, unless someone else has changed its mask. */
void apply_thread(struct thread *thread);
/* The same, for one that has not run yet, and whose mask has only just been read. */
void apply_newborn(struct thread *thread);
/* Records that `own` has changed, by the thread's own choice or not. */
void apply_own_changed(struct thread *thread, bool chosen);

/* Sets the mask of our own thread, and reads back what the kernel made of it. */
void apply_to_sweeper(pid_t tid, const struct cpuset *wanted, struct cpuset *got);

/* Around a call that starts a process, the calling thread has its own mask. Call without
 * the lock. */
void apply_lend(void);
void apply_reclaim(void);
