/* One figure of an A/B: how it is found in a run's output, and how its result is shown. */
#pragma once

#include "shim/ctl/measure/stats.h"

#include <regex.h>

struct metric {
    const char *pattern; /* NULL for wall time */
    regex_t regex;
    bool lower_is_better;
    double (*figures)[ARM_COUNT];
    struct comparison result;
};

/* These exit with a message if the pattern is wrong, or the output holds no positive number
 * for it. */
void metric_compile(struct metric *metric, const char *pattern);
double metric_find(const struct metric *metric, const char *output);

/* As stats_verdict_name, but tells "inconclusive" from "no difference". */
const char *metric_verdict_in_words(const struct comparison *result);
void metric_print(const struct metric *metric, int rounds);
void metric_print_json(const struct metric *metric, int rounds);
/* The members of a JSON object, without its braces. */
void metric_print_result(const struct comparison *result);
