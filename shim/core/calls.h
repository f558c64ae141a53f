/* The width of a call, and the calls that are in flight in this process. An adapter asks for the
 * width as a call begins, and brackets the call with calls_enter and calls_leave so that other
 * threads' calls can leave room for it.
 *
 * These run on the engine's hot path. They make no system call and take no lock, except on a
 * thread's first call, and the first time that each cause narrows a team. */
#pragma once

#include "plan/threads/runtime_table.h"

/* The threads that a call may use which the calling thread is about to make. `count` is the
 * program's own. With `repeatable`, the answer never follows the load. */
int calls_width(enum runtime_id id, int count, bool repeatable);
/* The same for work that we do not see begin. It goes by the lasting limit alone. */
int calls_lasting_width(enum runtime_id id, int count);

/* These nest, and a thread counts as one call however deep it is. */
void calls_enter(void);
void calls_leave(void);
/* Whether the calling thread is between those two. */
bool calls_in_one(void);
