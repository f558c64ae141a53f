/* The result of a tune, for people and for programs. */
#pragma once

#include "shim/ctl/measure/load_report.h"
#include "shim/ctl/measure/search.h"

struct tune_trial {
    bool placed; /* else libplace was off, and `candidate` means nothing */
    struct candidate candidate;
    enum stage stage;
    double figure; /* 0 if the run was given up */
    double server_seconds;
    struct load_report load;
};

struct tune_result {
    const struct search *search;
    const struct candidate *best; /* NULL for libplace off */
    struct comparison comparison;
    bool confirmed, lower_is_better;
    const char *figure_name;
    const char *load_program; /* without its arguments, which may hold secrets */
    struct tune_trial *trials;
    size_t trial_count;
};

/* Such as "6 threads, no pins". Good until the next call. */
const char *tune_describe(const struct candidate *candidate);
/* The ratio, the verdict, and the load that a fixed setting is for, in one line. Good until the
 * next call. */
const char *tune_summarise(const struct tune_result *result);
void tune_print(const struct tune_result *result);
void tune_print_json(const struct tune_result *result);
