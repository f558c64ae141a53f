/* Where the library meets the runtimes of plan/threads/runtime_table.h. A runtime that variables
 * steer needs only its row there; any other has a file here too. Call without the lock. */
#pragma once

#include "shim/teams/imports.h"
#include "shim/teams/team.h"

/* For each loaded object, once its constructors have run. Changes dlerror. */
void runtimes_attach(struct importer loaded);
/* The part of that without which the object's code could give wrong results. Several threads may
 * call it at once. */
void runtimes_attach_urgently(struct importer loaded);
/* After a dlclose that unloaded something. */
void runtimes_prune(void);
/* With the lock held. */
void runtimes_set_levers(const struct team_decision *decision);

/* Whether some runtime's look-up of this variable is of interest. It only compares names. */
bool runtimes_ask_for(const char *name);
/* What to tell `caller` of that variable, or NULL for the environment's own value. */
const char *runtimes_answer_variable(const char *name, const void *caller);
/* May narrow the mask that `caller` is about to be given for its own thread. */
void runtimes_answer_mask(void *mask, size_t size, const void *caller);
