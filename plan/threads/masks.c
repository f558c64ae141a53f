#include "plan/threads/masks.h"

#include "plan/cpus/spare.h"

struct room masks_room(const struct layout *layout, bool aux_on) {
    struct room room = {aux_on && !layout->contended && !cpuset_empty(&layout->spare),
                        cpuset_count(&layout->plan->usable), 0};
    room.clear = room.usable;
    cpuset_each (cpu, &layout->hosts)
        room.clear -= cpuset_has(&layout->plan->usable, cpu);
    return room;
}

static bool overrides_engine(const struct facts *thread) {
    return thread->evicted || thread->rule == RULE_HELPER || thread->rule == RULE_HEAVY;
}

enum mask_kind masks_kind(const struct layout *layout, struct room room,
                          const struct facts *thread) {
    /* A pin that has not lasted yet may be a probe, which has to find itself on that CPU. */
    if (thread->rule == RULE_KEEP || (thread->pin >= 0 && !thread->pin_lasting))
        return MASK_OWN;
    if (thread->held)
        return MASK_SEAT;
    if (thread->chosen && !overrides_engine(thread))
        return MASK_OWN;
    if (facts_light(thread) && room.narrowing)
        return MASK_SPARE;
    if (!facts_heavy(thread)) {
        bool overflows =
            thread->role == ROLE_WORKER && layout->host_count + layout->worker_count > room.usable;
        return overflows ? MASK_ALL : MASK_WIDE;
    }
    /* A crew that was sized to the machine would be slower for the lack of any CPU. */
    int crew = thread->site->peak > layout->heavy_count ? thread->site->peak : layout->heavy_count;
    if (crew > room.usable)
        return MASK_ALL;
    return room.clear >= 2 && crew <= room.clear && !layout->contended ? MASK_CLEAR : MASK_WIDE;
}

void masks_make(struct cpuset *mask, const struct layout *layout, const struct facts *thread,
                enum mask_kind kind) {
    cpuset_copy(mask, &thread->own);
    if (kind == MASK_OWN)
        return;
    if (kind == MASK_SEAT) {
        cpuset_only(mask, thread->seat);
        return;
    }
    /* The engine has widened itself past the process's bounds, or these have shrunk without this
     * thread. Holding busy threads to them could cost any amount. */
    if (kind != MASK_SPARE && cpuset_single(mask) < 0 &&
        !cpuset_within(mask, &layout->machine->allowed))
        return;
    /* An inherited pin is given up; an inherited mask of several CPUs, such as a NUMA node, is a
     * bound. */
    if (thread->chosen || cpuset_single(mask) >= 0)
        cpuset_copy(mask, &layout->machine->allowed);
    cpuset_narrow(mask, &layout->machine->allowed);
    if (kind != MASK_ALL)
        cpuset_narrow(mask, &layout->plan->usable);
    if (kind == MASK_SPARE)
        cpuset_narrow(mask, &layout->spare);
    if (kind == MASK_CLEAR && cpuset_count(mask) >= 2 + cpuset_count(&layout->hosts))
        cpuset_minus(mask, &layout->hosts);
    if (cpuset_equal(mask, &thread->own))
        return;
    /* Among isolated CPUs alone, one of our choosing would gather every thread. */
    if (kind != MASK_SPARE && cpuset_within(mask, &layout->machine->isolated))
        cpuset_copy(mask, &thread->own);
    else
        spare_drop_isolated(mask, layout->machine);
}
