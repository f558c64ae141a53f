/* A creator that starts thread after thread and waits for each gains nothing from a second CPU:
 * it pays for waking that CPU, and for being woken from it. Whether it waits cannot be seen, so a
 * site that starts threads quickly, one at a time, is timed both ways. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Nanoseconds from one birth to the next. At a slower pace the two wakes, some 20 us, are too
 * little of the creator's time to risk a thread's waiting behind it. */
enum { HANDOFF_PACE = 500000 };

struct handoff {
    /* The site's last birth. */
    uint64_t creator;
    int live;
    int64_t at;
    bool stayed;
    int streak; /* of quick births, one at a time */

    bool staying;     /* else threads are placed as usual, and timed for `shortest` */
    int64_t shortest; /* the least time from one placed birth to the next */
    int births;       /* since `staying` changed */
    int quicker;      /* of the present block's births, those that beat `shortest` */
    int losses, rest; /* trials lost in a row, and the births to let pass before the next */
};

/* Takes in a birth at `now`, after which the site has `live` threads. True if this thread should
 * start on its creator's CPU. */
bool handoff_observe(struct handoff *site, uint64_t creator, int live, int64_t now);
/* Whether the site is in a run of quick births, with no trial under way. */
bool handoff_is_settled(const struct handoff *site);
