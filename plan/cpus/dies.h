/* Orders workers by die, which here means the cores that share a level 3 cache. */
#pragma once

#include "plan/machine/machine.h"

/* A server's die reaches only a part of the memory's bandwidth, so its threads are best spread. A
 * desktop's two reach most of it, and threads gain more from sharing a cache. */
bool dies_should_spread(const struct cpulist *cores, const struct machine *machine, int host);
/* Reorders each run of `cores` that has one class and one node. With `spread` the dies take turns;
 * else the host's comes first. */
void dies_order(struct cpulist *cores, const struct machine *machine, int host, bool spread);
