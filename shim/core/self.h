/* Ties each thread to its record. Call with the lock held, unless a function says otherwise. */
#pragma once

#include "shim/core/state.h"

/* At start-up. `on_exit` runs in each bound thread as it ends, with its record. */
bool self_init(void (*on_exit)(void *));
/* Makes `record` the calling thread's; NULL unbinds. Needs no lock. */
void self_bind(struct record *record);
/* The calling thread's record, which is added if need be; NULL if it cannot be. */
struct record *self_record(void);
/* The record of any thread that is bound to one, or NULL. */
struct record *self_find_handle(pthread_t handle);
/* The NUMA nodes that the arguments of set_mempolicy bind memory to, a bit for each; 0 for any.
 * Needs no lock. */
uint64_t self_policy_nodes(int mode, const unsigned long *nodes);
