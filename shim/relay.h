/* The lock, and the system calls that make it safe, are a quarter of what a thread costs that ends
 * at once. So a creator that keeps starting such threads, one at a time, may pass one record from
 * each to the next, outside the table and without the lock: a relay. There is one in a process.
 *
 * Whoever takes the lock ends the relay first, and puts its thread in the table if that is still
 * running. So no holder of the lock sees a difference, and no change of state is missed. */
#pragma once

#include "shim/threads.h"

/* With the lock held. Offers the caller a relay of threads like `model`, its newest. */
void relay_offer(const struct thread *model, const struct call *call);
/* Whoever takes the lock does this first. */
void relay_revoke(void);

/* The rest are called without it. Before the real pthread_create: the record to use, or NULL. */
struct thread *relay_expect(const struct call *call, const pthread_attr_t *attributes);
/* The start routine to use, with that record for its argument. */
void *relay_begin(void *child);
void relay_born(struct thread *child, pthread_t handle);
void relay_stillborn(void);
/* At the end of a relay's thread. True if the record has gone on to the next; else it is in the
 * table. */
bool relay_end(struct thread *thread);

/* In a forked child. False if a signal's handler forked in the middle of a relay's birth. */
bool relay_forget(void);
