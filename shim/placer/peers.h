/* Reads what the rest of the machine does with a team's CPUs. Runs on our own thread, without the
 * lock. */
#pragma once

#include "plan/base/cpuset.h"
#include "plan/threads/crowding.h"

/* When our thread starts and ends. */
void neighbours_open(void);
void neighbours_close(void);

/* Fills in `idle` and `niced` for the time since the last call. False if that is unknown, as it is
 * when the last call was for other CPUs or too long ago for `window->span`. */
bool neighbours_read_idle(struct crowding_window *window, const struct cpuset *cpus);
/* Lets other engines on exactly these CPUs count this one, and fills in `engines` and `rank`. */
void neighbours_join(struct crowding_window *window, const struct cpuset *cpus);
void neighbours_leave(void);
