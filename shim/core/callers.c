#include "shim/core/callers.h"

#include "shim/core/state.h"

#include <sys/param.h>

/* A thread past this limit sees the others' calls, but they do not see its own. */
enum { CALLER_LIMIT = 512 };
/* A request is many calls with short gaps between them. A call that began in another thread's gap
 * must not take every CPU, so the highest number of calls at once is remembered for this long. */
#define REMEMBERED_FOR (20 * NS_PER_MS)

/* A record's memory is never unmapped, so a pointer that is out of date only gives a wrong number.
 */
static struct record *_Atomic callers[CALLER_LIMIT];
static atomic_int slots_used;

/* Threads race to write this, which at worst makes one call too wide or too narrow. */
static struct {
    _Alignas(64) atomic_int calls; /* 0 while calls have not overlapped lately */
    _Atomic int64_t until;
} peak;

void callers_add(struct record *self) {
    int slot = 0;
    while (slot < slots_used && callers[slot])
        slot++;
    local.caller = self;
    if (slot == CALLER_LIMIT)
        return;
    callers[slot] = self;
    slots_used = MAX(slots_used, slot + 1);
}

void callers_remove(void) {
    for (int slot = 0; local.caller && slot < slots_used; slot++)
        if (callers[slot] == local.caller)
            callers[slot] = NULL;
    local.caller = NULL;
    local.has_called = true;
}

void callers_forget(void) {
    slots_used = peak.calls = 0;
    local.caller = NULL;
    local.has_called = false;
}

static int count_now(void) {
    int count = 1;
    for (int slot = slots_used; slot-- > 0;) {
        struct record *other = callers[slot];
        count += other && other != local.caller && record_is_in_call(other);
    }
    return count;
}

int callers_in_flight(void) {
    int count = count_now(), recent = peak.calls;
    if (count == 1 && !recent)
        return 1;
    int64_t now = clock_now(), left = peak.until - now;
    if (count < recent && left > 0)
        return recent;
    /* While nothing changes, the time is renewed only now and then, to spare the others' caches. */
    if (count != recent || left < REMEMBERED_FOR * 3 / 4) {
        peak.until = now + REMEMBERED_FOR;
        peak.calls = count > 1 ? count : 0;
    }
    return count;
}
