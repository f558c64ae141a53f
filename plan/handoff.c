#include "plan/handoff.h"

#include "plan/clock.h"

/* Then placing is timed again, since the work may have changed. */
#define TIMING_HOLDS (200 * NS_PER_MS)

enum {
    BLOCK = 16,
    /* One of a trial's first few that is held up ends it, and has cost as much as several. */
    FIRST_FEW = 4,
    HELD_UP_LOSSES = 4,
    LOSS_LIMIT = 10,
};

static void change_to(struct handoff *site, bool staying) {
    site->staying = staying;
    site->births = site->votes = 0;
}

/* A creator that does not sleep would keep a thread waiting, or be preempted by it. */
static void time_placed(struct handoff *site, bool steady, int64_t gap, bool slept) {
    if (!steady || site->rest) {
        site->rest -= steady;
        change_to(site, false);
        return;
    }
    site->votes += slept;
    if (!site->births++ || gap < site->shortest)
        site->shortest = gap;
    if (site->births == BLOCK)
        change_to(site, site->votes * 4 >= BLOCK * 3);
}

static void lose(struct handoff *site, int losses) {
    site->losses = site->losses + losses < LOSS_LIMIT ? site->losses + losses : LOSS_LIMIT;
    site->rest = BLOCK << site->losses;
    change_to(site, false);
}

/* Most of a block has to beat the best of the placed births, which neither noise nor one outlier
 * can bring about or prevent. */
static void time_staying(struct handoff *site, bool steady, int64_t gap) {
    site->votes += site->last_stayed && steady && gap < site->shortest;
    bool block_ends = ++site->births % BLOCK == 0;
    if (!steady && site->births <= FIRST_FEW)
        lose(site, HELD_UP_LOSSES);
    else if (block_ends && site->votes * 2 <= BLOCK)
        lose(site, 1);
    else if (block_ends)
        site->votes = site->losses = 0;
}

bool handoff_observe(struct handoff *site, struct handoff_birth birth) {
    int64_t gap = birth.at - site->last.at;
    bool steady =
        birth.creator == site->last.creator && birth.live <= site->last.live && gap < HANDOFF_PACE;
    if (!site->staying) {
        time_placed(site, steady, gap, birth.sleeps != site->last.sleeps);
        site->timed_at = birth.at;
    } else if (birth.at - site->timed_at < TIMING_HOLDS) {
        time_staying(site, steady, gap);
    } else {
        change_to(site, false);
    }
    site->streak = steady ? site->streak + (site->streak < BLOCK) : 0;
    site->last = birth;
    site->last_stayed = site->staying && steady;
    return site->last_stayed;
}

bool handoff_needs_sleeps(const struct handoff *site) {
    return site->streak && !site->staying && !site->rest;
}

bool handoff_is_settled(const struct handoff *site) {
    return site->staying ? site->last_stayed && site->births >= BLOCK : site->streak == BLOCK;
}
