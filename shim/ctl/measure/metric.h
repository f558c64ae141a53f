/* One figure of a measurement: how it is found in a run, and how its result is shown. */
#pragma once

#include "shim/ctl/measure/stats.h"
#include "shim/ctl/measure/trial.h"

#include <regex.h>

enum metric_kind {
    METRIC_WALL_TIME,
    METRIC_PATTERN, /* from --metric */
    METRIC_RATE,    /* this and the next two come from a load generator's report */
    METRIC_MEDIAN,
    METRIC_TAIL,
    METRIC_CPU_A_REQUEST, /* the server's; without a count of requests, it is the next */
    METRIC_CPU_A_RUN,
    METRIC_KIND_COUNT
};

struct metric {
    enum metric_kind kind;
    const char *pattern;
    regex_t regex;
    bool lower_is_better;
    double (*figures)[ARM_COUNT];
    struct comparison result;
};

/* Exits with a message if the pattern is wrong. */
void metric_compile(struct metric *metric, const char *pattern);
/* A metric of any kind but METRIC_PATTERN. */
struct metric metric_of_kind(enum metric_kind kind);
/* The metric to judge by when the user names none, going by a first run. */
struct metric metric_default(const struct trial *trial);
/* The figure of a run, or 0 if it has none. */
double metric_figure(const struct metric *metric, const struct trial *trial);
/* The same, but it exits with a message if there is none. */
double metric_demand(const struct metric *metric, const struct trial *trial);
/* The pattern, or words such as "requests a second". */
const char *metric_name(const struct metric *metric);

/* As stats_verdict_name, but it says so if "no difference" is inconclusive. */
const char *metric_verdict_in_words(const struct comparison *result);
void metric_print(const struct metric *metric, int rounds);
void metric_print_json(const struct metric *metric, int rounds);
/* The members of a JSON object, without its braces. */
void metric_print_result(const struct comparison *result);
