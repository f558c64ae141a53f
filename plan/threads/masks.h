/* The last decision: the mask that a thread should have. */
#pragma once

#include "plan/threads/assign.h"

enum mask_kind {
    MASK_OWN,   /* what it would have without us */
    MASK_SEAT,  /* pinned */
    MASK_SPARE, /* the spare CPUs */
    MASK_WIDE,  /* all usable CPUs */
    MASK_CLEAR, /* all usable CPUs but the hosts' */
    MASK_ALL,   /* all allowed CPUs, past a replica's share */
};

/* Worked out once for a layout, so that masks_kind touches no CPU set. */
struct room {
    bool narrowing;
    int usable, clear; /* CPUs of MASK_WIDE and of MASK_CLEAR */
};

struct room masks_room(const struct layout *layout, bool aux_on);
enum mask_kind masks_kind(const struct layout *layout, struct room room,
                          const struct facts *thread);
/* `layout` is not looked at for MASK_OWN. */
void masks_make(struct cpuset *mask, const struct layout *layout, const struct facts *thread,
                enum mask_kind kind);
