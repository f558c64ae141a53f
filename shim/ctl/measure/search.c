#include "shim/ctl/measure/search.h"

#include <math.h>

enum { MOST_RUNS = 3, CONTENDERS = 3 };
/* A candidate that is this far behind after one run is run no more. */
#define DROP_MARGIN 0.08
/* auto follows the load and the machine, so a fixed setting has to be this much faster. */
#define CLEAR_GAIN 0.05

static const struct candidate automatic = {0, LAYOUT_PLAN};

double search_speed(const struct tried_candidate *tried) {
    return tried->runs ? exp(tried->log_sum / tried->runs) : 0;
}

static void run_once(struct search *search, struct tried_candidate *tried) {
    double speed = search->stopped ? -1 : search->run(&tried->candidate, STAGE_SEARCH);
    search->stopped = speed < 0;
    if (speed >= 0) {
        tried->runs++;
        tried->log_sum += log(speed);
    }
}

/* False if it has been tried before. */
static bool try_new(struct search *search, struct candidate candidate) {
    for (int i = 0; i < search->count; i++)
        if (search->tried[i].candidate.threads == candidate.threads &&
            search->tried[i].candidate.layout == candidate.layout)
            return false;
    if (search->count == CANDIDATE_LIMIT || search->stopped)
        return false;
    search->tried[search->count].candidate = candidate;
    run_once(search, &search->tried[search->count++]);
    return true;
}

/* The fastest one that is slower than `below`; with `counts_only`, among the fixed counts. */
static struct tried_candidate *find_fastest(struct search *search, double below, bool counts_only) {
    struct tried_candidate *fastest = NULL;
    for (struct tried_candidate *it = search->tried; it < search->tried + search->count; it++) {
        bool is_count = it->candidate.threads && it->candidate.layout == LAYOUT_PLAN;
        if ((is_count || !counts_only) && search_speed(it) < below &&
            (!fastest || search_speed(it) > search_speed(fastest)))
            fastest = it;
    }
    return fastest;
}

/* Runs the leading candidates once more, if they are close. False if there was none to run. */
static bool repeat_contenders(struct search *search) {
    struct tried_candidate *contenders[CONTENDERS];
    int count = 0;
    double lead = search_speed(find_fastest(search, INFINITY, false));
    for (struct tried_candidate *it = NULL; count < CONTENDERS;) {
        it = find_fastest(search, it ? search_speed(it) : INFINITY, false);
        if (!it || !it->runs || search_speed(it) < lead * (1 - DROP_MARGIN / sqrt(it->runs)))
            break;
        contenders[count++] = it;
    }
    bool ran = false;
    for (int i = 0; i < count && count > 1; i++) {
        if (contenders[i]->runs < MOST_RUNS && !search->stopped) {
            run_once(search, contenders[i]);
            ran = true;
        }
    }
    return ran;
}

/* Tries the counts halfway from the best one to the tried ones on either side. False if those gaps
 * are too small to matter. */
static bool bisect_counts(struct search *search) {
    const struct tried_candidate *best = find_fastest(search, INFINITY, true);
    if (!best)
        return false;
    int count = best->candidate.threads, below = 0, above = search->space->most_threads + 1;
    for (const struct tried_candidate *it = search->tried; it < search->tried + search->count;
         it++) {
        int other = it->candidate.layout == LAYOUT_PLAN ? it->candidate.threads : 0;
        below = other < count && other > below ? other : below;
        above = other > count && other < above ? other : above;
    }
    int gap = 1 + count / 40;
    bool tried = count - below > gap && try_new(search, (struct candidate){(below + count) / 2, 0});
    return (above - count > gap && try_new(search, (struct candidate){(count + above) / 2, 0})) ||
           tried;
}

void search_find(struct search *search) {
    const struct search_space *space = search->space;
    try_new(search, automatic);
    if (space->advised_threads <= space->most_threads)
        try_new(search, (struct candidate){space->advised_threads, LAYOUT_PLAN});
    for (int quarters = 1; quarters <= 4; quarters++)
        try_new(search, (struct candidate){(space->most_threads * quarters + 3) / 4, LAYOUT_PLAN});
    while (bisect_counts(search))
        repeat_contenders(search);

    struct candidates layouts =
        candidates_layouts(space, find_fastest(search, INFINITY, false)->candidate.threads);
    for (int i = 0; i < layouts.count; i++)
        try_new(search, layouts.list[i]);
    while (repeat_contenders(search))
        continue;

    const struct tried_candidate *plain = search->tried,
                                 *best = find_fastest(search, INFINITY, false);
    search->best = automatic;
    search->challenger = best->candidate;
    search->has_challenger = search_speed(best) > search_speed(plain) * (1 + CLEAR_GAIN);
}

/* A round of confirmation has the arms of an A/B with auto, and perhaps one for the challenger. */
enum { ARM_CHALLENGER = ARM_COUNT };
typedef double round_speeds[ARM_COUNT + 1];

static struct comparison compare(round_speeds *speeds, int rounds, int on, int off, int control) {
    double figures[CONFIRM_ROUND_LIMIT][ARM_COUNT];
    for (int i = 0; i < rounds; i++) {
        figures[i][ARM_ON] = speeds[i][on];
        figures[i][ARM_OFF] = speeds[i][off];
        figures[i][ARM_CONTROL] = speeds[i][control];
    }
    return stats_compare(figures, rounds, false, 1);
}

static void judge(struct search *search, round_speeds *speeds) {
    if (search->has_challenger)
        search->against_auto = compare(speeds, search->rounds, ARM_CHALLENGER, ARM_ON, ARM_ON);
    bool wins = search->against_auto.verdict == VERDICT_FASTER &&
                search->against_auto.ratio > 1 + CLEAR_GAIN;
    search->best = wins ? search->challenger : automatic;
    search->result =
        compare(speeds, search->rounds, wins ? ARM_CHALLENGER : ARM_ON, ARM_OFF, ARM_CONTROL);
}

void search_confirm(struct search *search) {
    const struct candidate *const arms[] = {
        [ARM_ON] = &automatic, [ARM_CHALLENGER] = &search->challenger};
    int arm_count = ARM_COUNT + search->has_challenger;
    round_speeds speeds[CONFIRM_ROUND_LIMIT] = {0};
    for (int round = 0; round < CONFIRM_ROUND_LIMIT; round++) {
        for (int turn = 0; turn < arm_count; turn++) {
            int arm = (round + turn) % arm_count;
            speeds[round][arm] = search->run(arms[arm], STAGE_CONFIRM);
            if (speeds[round][arm] <= 0)
                return;
        }
        search->rounds = round + 1;
        if (search->rounds >= 2)
            judge(search, speeds);
        /* Each further look at the result would be another chance of a false claim. */
        if (search->rounds == CONFIRM_ROUNDS && !stats_is_inconclusive(&search->result))
            return;
    }
}
