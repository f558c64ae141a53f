#include "plan/threads/starvation.h"

#define PATIENCE (60 * NS_PER_MS)
#define FIRST_PAUSE (700 * NS_PER_MS)
#define FORGIVE_AFTER (60000 * NS_PER_MS)

static bool is_starving(struct sample sample) {
    return sample.wait * 3 > sample.run && sample.wait * 10 > sample.span;
}

static int64_t pause_needed(const struct starve *starve, uint64_t seed) {
    int64_t pause = FIRST_PAUSE << (starve->drops < 7 ? starve->drops - 1 : 6);
    /* Fibonacci hashing: neighbouring seeds land far apart. */
    uint64_t draw = (seed + (uint64_t)starve->drops) * UINT64_C(0x9e3779b97f4a7c15) >> 54;
    return pause + pause * (int64_t)draw / 1024;
}

void starve_observe(struct starve *starve, struct sample sample, bool pinned, uint64_t seed) {
    bool starving = is_starving(sample);
    starve->calm = starving ? 0 : starve->calm + sample.span;
    starve->strikes = starving && pinned ? starve->strikes + 1 : 0;
    starve->starved = starve->strikes ? starve->starved + sample.span : 0;
    if (starve->strikes >= 2 && starve->starved >= PATIENCE)
        *starve = (struct starve){.dropped = true, .drops = starve->drops + 1};
    else if (starve->dropped && starve->calm >= pause_needed(starve, seed))
        *starve = (struct starve){.drops = starve->drops};
    else if (!starve->dropped && starve->calm >= FORGIVE_AFTER && !starve_wants_refuge(starve))
        starve->drops = 0;
}

bool starve_wants_refuge(const struct starve *starve) {
    return starve->drops >= 2;
}
