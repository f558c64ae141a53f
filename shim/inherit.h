/* Works out a new thread's `own` mask: whether what the kernel has for it is the engine's choice,
 * or was inherited from the engine or from us. Call with the lock held. */
#pragma once

#include "shim/placer/table.h"

/* For a thread that has not run yet. `creator_changes` is the creator's count from before the
 * start. False if the child has another mask than we believe. */
bool inherit_at_birth(struct thread *child, struct thread *creator, unsigned creator_changes,
                      const pthread_attr_t *attributes);
/* For a thread whose start was not seen. */
void inherit_unseen(struct thread *thread);
/* Notes a mask that we have given, which such a thread may turn up with. */
void inherit_remember(const struct thread *thread);

/* These two need no lock. Whether the attributes, or with NULL the default ones, hold a mask. */
bool inherit_is_overridden(const pthread_attr_t *attributes);
void inherit_set_defaults(const pthread_attr_t *attributes);
