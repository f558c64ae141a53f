/* Reads the machine that a command was pointed at, and makes its plan. */
#pragma once

#include "plan/cpus/plan.h"

struct survey {
    struct settings *settings;
    struct source source;
    struct machine machine;
    struct plan plan;
};

/* Opens `sysroot`, or else PLACE_SYSROOT, or else the running system. These exit on an error. */
struct survey *survey_open(struct settings *settings, const char *sysroot);
void survey_read(struct survey *survey);
/* For another process, which may use `mask`. */
void survey_read_within(struct survey *survey, const struct cpuset *mask);
void survey_plan(struct survey *survey);

/* "host", "worker", "aux" or "unused". A CPU whose variable is off is left to the
 * engine: unused. */
const char *survey_role(const struct survey *survey, int cpu);
/* Good until the next call. */
const char *survey_why(const struct survey *survey, int cpu);
/* The plan's warnings, then NULL. */
const char *survey_warning(const struct survey *survey, int index);
