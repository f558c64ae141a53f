/* The last step of decide(): the mask that a thread should have. */
#pragma once

#include "plan/threads/assign.h"

/* What the choice of a mask needs to know of the other threads. */
struct mask_context {
    bool has_spare;   /* PLACE_AUX_CPUS is on, and a CPU is spare */
    bool narrowing;   /* light helpers go to the spare CPUs */
    bool avoid_hosts; /* heavy helpers keep off the hosts' CPUs */
    bool pools_stay;  /* a runtime's pool keeps a single CPU that it has inherited */
    int usable_cpus, cpus_without_hosts;
    int heavy_helpers, busy_helpers;
};

/* `aux_on`: PLACE_AUX_CPUS is on. `protect`: hosts and workers gain from having helpers kept away.
 */
struct mask_context masks_context(const struct layout *layout, struct thread *threads, bool aux_on,
                                  bool protect);
enum mask_kind masks_kind(const struct layout *layout, const struct mask_context *context,
                          const struct thread *thread);
/* The CPUs of the thread's decided kind. `layout` is not looked at for MASK_ORIGINAL. */
void masks_make(struct cpuset *mask, const struct layout *layout, const struct thread *thread);
