/* The statistics of an A/B: pure functions of the figures. docs/commands.md gives the method. */
#pragma once

#include <stdbool.h>

/* The control is a second arm with placement off. */
enum arm { ARM_ON, ARM_OFF, ARM_CONTROL, ARM_COUNT };
enum verdict { VERDICT_NONE, VERDICT_FASTER, VERDICT_SLOWER };

/* Of all the intervals of one A/B together. */
#define STATS_CONFIDENCE 0.97

struct comparison {
    double ratio, low, high; /* above 1: on is better */
    double control_ratio;
    enum verdict verdict;
};

/* `figures` holds a row of positive numbers for each of two or more rounds. `metrics` is the number
 * of comparisons that are judged together. */
struct comparison stats_compare(double (*figures)[ARM_COUNT], int rounds, bool lower_is_better,
                                int metrics);
/* Whether a verdict of "no difference" leaves room for a difference that matters. */
bool stats_is_inconclusive(const struct comparison *result);
/* About how many rounds would settle such a result, which took `rounds`. */
double stats_rounds_needed(const struct comparison *result, int rounds, int metrics);
/* The t within which, either side of 0, Student's distribution holds `confidence`. */
double stats_t(double confidence, int freedom);
const char *stats_verdict_name(enum verdict verdict);
