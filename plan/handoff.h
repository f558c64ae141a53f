/* A creator that starts thread after thread and waits for each gains nothing from a second CPU: it
 * pays for waking that CPU, and for being woken from it. That it sleeps does not show what it waits
 * for, so a site that starts threads quickly, one at a time, is timed both ways. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Nanoseconds from one birth to the next. At a slower pace the two wakes, some 20 us, are too
 * little of the creator's time to risk a thread's waiting behind it. */
enum { HANDOFF_PACE = 500000 };

struct handoff_birth {
    int64_t at;
    uint64_t creator;
    int live;    /* the site's threads, this one included */
    long sleeps; /* the creator's so far; 0 will do unless handoff_needs_sleeps */
};

struct handoff {
    struct handoff_birth last;
    bool last_stayed;
    int streak; /* of quick births, one at a time */

    bool staying;     /* else threads are placed as usual, and timed for `shortest` */
    int64_t shortest; /* the least time from one placed birth to the next */
    int64_t timed_at;
    int births;       /* since the timing or the trial began */
    int votes;        /* for staying, among the births of the present block */
    int losses, rest; /* trials lost in a row, and the births to let pass before the next */
};

/* True if this thread should start on its creator's CPU. */
bool handoff_observe(struct handoff *site, struct handoff_birth birth);
bool handoff_needs_sleeps(const struct handoff *site);
/* Whether the site is in a run of quick births, with no trial under way. */
bool handoff_is_settled(const struct handoff *site);
