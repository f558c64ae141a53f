/* Divides a machine's cores among the replicas that run on it. Each replica works out its own
 * share, and the shares are disjoint because all of them compute them the same way. */
#pragma once

#include "plan/machine/machine.h"

/* The GPU that the replica is taken to use, or NULL. */
const struct gpu *share_gpu(const struct machine *machine, struct replica replica);
/* The replica's whole cores. False if there are fewer cores than replicas. `cores` is scratch. */
bool share_find(struct cpuset *share, const struct machine *machine, struct replica replica,
                struct cpulist *cores);
