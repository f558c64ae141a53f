/* Finds the fastest candidate in few runs, and then confirms it. It does nothing itself but call
 * the runner, so it can be tested on made-up speeds. docs/commands.md gives the method. */
#pragma once

#include "shim/ctl/measure/candidates.h"
#include "shim/ctl/measure/stats.h"

enum { CONFIRM_ROUNDS = 5, CONFIRM_ROUND_LIMIT = 9 };
enum stage { STAGE_SEARCH, STAGE_CONFIRM };

/* Runs a candidate once, or with libplace off if it is NULL, and returns the speed. That is 0 if
 * the run was given up as too slow, and negative if the stage has to end. */
typedef double search_runner(const struct candidate *candidate, enum stage stage);

struct tried_candidate {
    struct candidate candidate;
    int runs;
    double log_sum; /* of its speeds; -INFINITY once a run has been given up */
};

struct search {
    const struct search_space *space;
    search_runner *run;

    struct tried_candidate tried[CANDIDATE_LIMIT];
    int count;
    bool stopped;
    struct candidate best;
    /* The fixed setting that was fastest in the search, if that was not auto, and how it did
     * against auto in the fresh rounds. It is `best` only if it has clearly won there. */
    bool has_challenger;
    struct candidate challenger;
    struct comparison against_auto;
    int rounds; /* of confirmation; `result` needs two */
    struct comparison result;
};

/* For a search that is zeroed but for `space` and `run`. Finds the challenger. */
void search_find(struct search *search);
/* Settles `best` in fresh runs, since the search's own favour the lucky, and compares it with
 * libplace off. */
void search_confirm(struct search *search);
/* The geometric mean of its speeds. */
double search_speed(const struct tried_candidate *tried);
