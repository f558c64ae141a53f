/* The result of a tune, for people and for programs. */
#pragma once

#include "shim/ctl/measure/search.h"

struct tune_trial {
    bool placed; /* else the run had no placement, and `candidate` means nothing */
    struct candidate candidate;
    enum stage stage;
    double figure; /* 0 if the run was given up */
};

struct tune_result {
    const struct search *search;
    const struct candidate *best; /* NULL for no placement */
    struct comparison comparison;
    bool confirmed, lower_is_better;
    const char *figure_name;
    struct tune_trial *trials;
    size_t trial_count;
};

/* Such as "6 threads, no pins". Good until the next call. */
const char *tune_describe(const struct candidate *candidate);
/* The ratio and the verdict in one line. Good until the next call. */
const char *tune_summarise(const struct tune_result *result);
void tune_print(const struct tune_result *result);
void tune_print_json(const struct tune_result *result);
