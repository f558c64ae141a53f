/* The socket that placectl talks to. No call on it blocks, so no client can hold up a sweep. Runs
 * on our own thread, without the lock. */
#pragma once

#include "shim/placer/sweep.h"

void control_open(void);
void control_close(void);
/* Serves whoever is ready. Returns after that, at the time `until`, or when `wake` is readable. */
void control_wait(struct sweep *sweep, int wake, int64_t until);
