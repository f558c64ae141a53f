#pragma once

#include "plan/cpus/plan.h"

#include <check.h>

/* Each file's tests. */
void add_text_tests(TCase *tests);
void add_cpuset_tests(TCase *tests);
void add_settings_tests(TCase *tests);
void add_machine_tests(TCase *tests);
void add_property_tests(TCase *tests);
void add_decision_tests(TCase *tests);
void add_crowding_tests(TCase *tests);
void add_team_tests(TCase *tests);
void add_width_tests(TCase *tests);
void add_sibling_tests(TCase *tests);
void add_placer_tests(TCase *tests);
void add_stats_tests(TCase *tests);
void add_search_tests(TCase *tests);
void add_finding_tests(TCase *tests);

struct world {
    struct settings settings;
    struct machine machine;
    struct plan plan;
};

/* The plan for a capture's `body` under the VARIABLE=VALUE `words`. NULL if it is no machine. */
struct world *world_make(const char *body, const char *words);
/* Capture lines for so many cores, with each core's CPUs next to each other. */
const char *world_cores(int cores, int threads);

/* These strings are good for the next few calls. */
const char *set_text(const struct cpuset *set);
const char *list_text(const struct cpulist *list);
const char *format(const char *form, ...) PRINTF_LIKE(1);

/* A seeded generator: a number from 0 to below `bound`. */
int draw(uint64_t *state, int bound);
