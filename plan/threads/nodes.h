/* The NUMA nodes that the engine has bound a thread to, by its mask or by its memory policy. `auto`
 * never moves a thread off them. */
#pragma once

#include "plan/machine/machine.h"
#include "plan/threads/thread.h"

/* The allowed CPUs of those nodes. False if the thread is not bound to fewer nodes than there are.
 */
bool nodes_bound_cpus(struct cpuset *cpus, const struct machine *machine,
                      const struct thread *thread);
