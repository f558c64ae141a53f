/* Divides a machine's cores among the replicas that run on it. Each replica works out its own
 * share, and the shares are disjoint because all of them compute them the same way. Processes
 * that no launcher has numbered do the same by their GPUs, to find a core for their host. */
#pragma once

#include "plan/machine/machine.h"

/* The GPU that the replica is taken to use, or NULL. */
const struct gpu *share_gpu(const struct machine *machine, struct replica replica);
/* The replica's whole cores. False if there are fewer cores than replicas. `cores` is scratch. */
bool share_find(struct cpuset *share, const struct machine *machine, struct replica replica,
                struct cpulist *cores);
/* The GPU's part of the cores near it, or of all cores if those are too few. It depends on nothing
 * that changes while the machine runs. False if the GPU has no rival, or the cores do not suffice.
 */
bool share_find_for_gpu(struct cpuset *share, const struct machine *machine, const struct gpu *gpu,
                        struct cpulist *cores);
/* Whether a process with one of these GPUs is likely to run beside a process with the other. */
bool share_gpus_are_rivals(const struct gpu *a, const struct gpu *b);
