/* Finds the fastest candidate in few runs, and then confirms it. It does nothing itself but call
 * the runner, so it can be tested on made-up speeds. docs/commands.md gives the method. */
#pragma once

#include "shim/ctl/measure/candidates.h"
#include "shim/ctl/measure/stats.h"

enum { CONFIRM_ROUNDS = 5, CONFIRM_ROUND_LIMIT = 9 };
enum stage { STAGE_SEARCH, STAGE_CONFIRM };

/* Runs a candidate once, or no placement if it is NULL, and returns the speed. That is 0 if the run
 * was given up as too slow, and negative if the stage has to end. */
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
    int rounds; /* of confirmation; `result` needs two */
    struct comparison result;
};

/* For a search that is zeroed but for `space` and `run`. Sets `best`. */
void search_find(struct search *search);
/* Compares `best` with no placement in fresh runs, since the search's own favour the lucky. */
void search_confirm(struct search *search);
/* The geometric mean of its speeds. */
double search_speed(const struct tried_candidate *tried);
