/* The CPUs that the process may use, as taskset, cpusets and hotplug change them from outside. Call
 * with the lock held. */
#pragma once

#include "shim/placer/table.h"

/* Takes the calling thread's mask for the process's. */
bool bounds_start(void);
const struct cpuset *bounds_allowed(void);
/* Goes up whenever the allowed CPUs change. */
unsigned bounds_version(void);

/* The thread has another mask than we believed, and no hook saw it set. */
void bounds_disturbed(struct thread *thread);
/* Asks for a look at the next sweep. */
void bounds_doubt(void);

/* Our thread has started, or, with 0, is gone. */
void bounds_set_sweeper(pid_t tid);
/* Keeps our thread on `cpus`. */
void bounds_place_sweeper(const struct cpuset *cpus);
/* The sweep's look. Checks the threads that ran, or all of them if `thorough`. */
void bounds_sweep(bool thorough);
