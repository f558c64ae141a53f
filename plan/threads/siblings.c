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
/* A call that has begun cannot narrow, so when a sibling starts beside it, one of its workers waits
 * a whole time slice for a CPU. Requests that have overlapped once will soon do so again, and
 * therefore the room stays small for this long. */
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

/* `demands` is 0 for a slot that is not working. Each sibling that is satisfied leaves more to the
 * others, which may satisfy one that was passed over, so the search then begins again. */
static int share_out(int demands[SIBLING_LIMIT], int own_slot, int cpus) {
    int sharing = 1, ahead = 0;
    for (int slot = 0; slot < SIBLING_LIMIT; slot++)
        sharing += demands[slot] > 0;
    for (int slot = 0; slot < SIBLING_LIMIT; slot++) {
        if (!demands[slot] || demands[slot] > cpus / sharing)
            continue;
        cpus -= demands[slot];
        sharing--;
        demands[slot] = 0;
        slot = -1;
    }
    for (int slot = 0; slot < own_slot; slot++)
        ahead += demands[slot] > 0;
    return MAX(1, cpus / sharing + (ahead < cpus % sharing));
}

int siblings_observe(struct sibling_watch *watch, const struct sibling siblings[SIBLING_LIMIT],
                     int own_slot, int cpus, int64_t now) {
    int demands[SIBLING_LIMIT] = {0};
    for (int slot = 0; slot < SIBLING_LIMIT; slot++)
        if (slot != own_slot && is_working(watch, slot, siblings[slot].calls, now))
            demands[slot] = MAX(1, siblings[slot].demand);
    watch->looked_at = now;
    int room = share_out(demands, own_slot, cpus);
    if (room <= watch->room || now >= watch->room_until) {
        watch->room = room;
        watch->room_until = now + REMEMBERED_FOR;
    }
    return watch->room;
}
