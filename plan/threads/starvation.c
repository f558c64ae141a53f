#include "plan/threads/starvation.h"

#include <sys/param.h>

#define WAIT_BEFORE_DROP (60 * NS_PER_MS)
#define FIRST_PAUSE (700 * NS_PER_MS)
#define FORGET_DROPS_AFTER (60000 * NS_PER_MS)
#define WATCH_AFTER_WAIT (1000 * NS_PER_MS)
#define LONGEST_STRAY_WAIT (30 * NS_PER_MS)

static bool waits_noticeably(struct sample sample) {
    return sample.wait >= 2 * NS_PER_MS && sample.wait * 50 > sample.span;
}

/* Small waits are enough to spoil the slowest requests, and while another CPU is idle the pin is
 * their cause. But one short wait proves nothing: the kernel occasionally runs its own work on
 * every CPU, and in a virtual machine the move to an idle CPU can itself take milliseconds. So
 * such a wait counts only if it comes soon after another, or soon after a dropped pin was set
 * again. */
static bool waits_needlessly(const struct starvation *starvation, struct sample sample) {
    bool stray = !starvation->watch_left && sample.wait <= LONGEST_STRAY_WAIT;
    return sample.other_cpu_idle && sample_is_busy(sample) && waits_noticeably(sample) && !stray;
}

static bool waits_long(struct sample sample) {
    return !sample.throttled && sample.wait * 3 > sample.run && sample.wait * 10 > sample.span;
}

/* It doubles with each drop, and has a random part. */
static int64_t pause_needed(const struct starvation *starvation, uint64_t seed) {
    int64_t pause = FIRST_PAUSE << (starvation->drops < 7 ? starvation->drops - 1 : 6);
    /* Fibonacci hashing: neighbouring seeds land far apart. */
    uint64_t draw = (seed + (uint64_t)starvation->drops) * UINT64_C(0x9e3779b97f4a7c15) >> 54;
    return pause + pause * (int64_t)draw / 1024;
}

void starvation_observe(struct starvation *starvation, struct sample sample, bool pinned,
                        uint64_t seed) {
    bool long_wait = waits_long(sample);
    bool needless_wait = pinned && waits_needlessly(starvation, sample);
    starvation->watch_left = pinned && waits_noticeably(sample)
                                 ? WATCH_AFTER_WAIT
                                 : MAX(starvation->watch_left - sample.span, 0);
    starvation->pinned_for = pinned ? starvation->pinned_for + sample.span : 0;
    starvation->well_for = long_wait ? 0 : starvation->well_for + sample.span;
    starvation->bad_samples = long_wait && pinned ? starvation->bad_samples + 1 : 0;
    starvation->waiting_for = starvation->bad_samples ? starvation->waiting_for + sample.span : 0;
    if (needless_wait ||
        (starvation->bad_samples >= 2 && starvation->waiting_for >= WAIT_BEFORE_DROP))
        *starvation = (struct starvation){.dropped = true, .drops = starvation->drops + 1};
    else if (starvation->dropped && starvation->well_for >= pause_needed(starvation, seed))
        *starvation =
            (struct starvation){.drops = starvation->drops, .watch_left = WATCH_AFTER_WAIT};
    else if (!starvation->dropped && starvation->well_for >= FORGET_DROPS_AFTER)
        starvation->drops = 0;
}

bool starvation_is_urgent(const struct starvation *starvation, bool pinned) {
    return pinned && (starvation->pinned_for < WAIT_BEFORE_DROP / 2 || starvation->bad_samples);
}
