#include "plan/handoff.h"

enum {
    BLOCK = 16,
    BLOCKS_PER_TIMING = 64, /* then placing is timed again, since the work may have changed */
    LOSS_LIMIT = 10,
};

static void time_placed(struct handoff *site, bool steady, int64_t gap) {
    if (!steady || site->rest) {
        site->rest -= steady;
        site->births = 0;
        return;
    }
    if (!site->births++ || gap < site->shortest)
        site->shortest = gap;
    if (site->births == BLOCK) {
        site->staying = true;
        site->births = site->quicker = 0;
    }
}

/* Most of a block has to beat the best of the placed births, which neither noise nor one outlier
 * can bring about or prevent. */
static void time_staying(struct handoff *site, bool steady, int64_t gap) {
    site->quicker += site->stayed && steady && gap < site->shortest;
    if (++site->births % BLOCK)
        return;
    bool won = site->quicker * 2 > BLOCK;
    site->quicker = 0;
    site->losses = won ? 0 : site->losses + (site->losses < LOSS_LIMIT);
    if (won && site->births < BLOCK * BLOCKS_PER_TIMING)
        return;
    site->staying = false;
    site->births = 0;
    site->rest = won ? 0 : BLOCK << site->losses;
}

bool handoff_observe(struct handoff *site, uint64_t creator, int live, int64_t now) {
    int64_t gap = now - site->at;
    bool steady = creator == site->creator && live <= site->live && gap < HANDOFF_PACE;
    if (site->staying)
        time_staying(site, steady, gap);
    else
        time_placed(site, steady, gap);
    site->streak = steady ? site->streak + (site->streak < BLOCK) : 0;
    site->creator = creator;
    site->live = live;
    site->at = now;
    site->stayed = site->staying && steady;
    return site->stayed;
}

bool handoff_is_settled(const struct handoff *site) {
    return site->staying ? site->stayed && site->births >= BLOCK : site->streak == BLOCK;
}
