/* The spare CPUs: where light helpers disturb neither a host nor a worker. */
#pragma once

#include "plan/machine/machine.h"

/* `hosts` and `workers` are the CPUs that they are on. Empty if PLACE_AUX_CPUS is a LIST of busy
 * CPUs, or nothing in `usable` is spare; off counts as auto. `auto` leaves out `rival_hosts`,
 * unless nothing else is spare. */
void spare_find(struct cpuset *spare, const struct machine *machine, const struct cpus_setting *aux,
                const struct cpuset *usable, const struct cpuset *hosts,
                const struct cpuset *workers, const struct cpuset *rival_hosts);

/* The kernel balances no load on isolated CPUs, so a mask of several must hold none. Leaves the
 * others, or else one isolated CPU. */
void spare_drop_isolated(struct cpuset *mask, const struct machine *machine);

/* The line that says that nothing is spare, and what to do about it. `fewer_workers`: that is an
 * option, and no other message advises their number. */
const char *spare_advice(const struct cpus_setting *aux, bool fewer_workers);
