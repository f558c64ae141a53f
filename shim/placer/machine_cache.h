/* The machine and its plan, as the process's bounds now are. They are read only once they are
 * needed, so that a process which is no engine never opens sysfs. Call with the lock held. */
#pragma once

#include "plan/cpus/plan.h"

struct world {
    struct plan plan;
    struct machine machine;
};

/* Complains of settings that do not fit this machine, and turns them off. */
void world_check_settings(void);
/* Reads the machine if the bounds have changed, and its ranks if they are now wanted. NULL, or why
 * it cannot be read. */
const char *world_load(bool ranked);
/* Good until the next world_load. */
const struct world *world_get(void);
/* Tells one reading from another; 0 if there is none for the present bounds. */
unsigned world_version(void);
/* The quota as it is now, or -1. Call without the lock. */
int64_t world_read_quota(void);
/* Plans again if the quota has changed. */
void world_set_quota(int64_t quota);
/* A forked child leaves its parent's reading where it is, whole or not. */
void world_forget(void);
