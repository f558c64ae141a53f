#include "plan/threads/siblings.h"

#include <stdbool.h>
#include <sys/param.h>

/* A request is many calls with gaps between them. A sibling that has made a call within this time
 * is in such a gap. The time must be short, or one client that visits the workers in turn would
 * look like several. */
#define GAP (1 * NS_PER_MS)
/* A call that lasts longer is left to the sweep. It may only be waiting, or its process may have
 * been stopped or killed. */
#define LONGEST_CALL (100 * NS_PER_MS)
/* A call that has begun cannot narrow, so each overlap that comes as a surprise costs a time slice.
 * Where requests have overlapped once they soon will again, so the room is kept for this long. */
#define REMEMBERED_FOR (100 * NS_PER_MS)

static bool is_working(struct sibling_watch *watch, int slot, uint32_t calls, int64_t now) {
    bool changed = calls != watch->calls[slot];
    watch->calls[slot] = calls;
    if (changed)
        watch->changed_at[slot] = now;
    if (calls % 2)
        return now - watch->changed_at[slot] < LONGEST_CALL;
    return changed && now - watch->looked_at < GAP;
}

int siblings_observe(struct sibling_watch *watch, const struct sibling siblings[SIBLING_LIMIT],
                     int cpus, int64_t now) {
    int working = 1, left = cpus;
    for (int slot = 0; slot < SIBLING_LIMIT; slot++) {
        if (!is_working(watch, slot, siblings[slot].calls, now))
            continue;
        working++;
        left -= MAX(1, MIN(siblings[slot].demand, cpus));
    }
    watch->looked_at = now;
    int room = MAX(1, MAX(left, cpus / working));
    if (room <= watch->room || now >= watch->room_until) {
        watch->room = room;
        watch->room_until = now + REMEMBERED_FOR;
    }
    return watch->room;
}
