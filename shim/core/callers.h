/* The threads that make calls with a width, so that each can count the others' calls in flight.
 * Every thread keeps its own counter in its record, and reading them takes no lock. */
#pragma once

#include "shim/placer/record.h"

/* Adds the calling thread, whose record this is. Call with the lock held. */
void callers_add(struct record *self);
/* Removes the calling thread, which is about to end. */
void callers_remove(void);
/* In a forked child, where no other thread's call goes on. */
void callers_forget(void);
/* The calls among which the CPUs are to be divided, including one of the calling thread's. */
int callers_in_flight(void);
