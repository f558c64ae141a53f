/* The settings that are worth trying on a machine. Pure functions. */
#pragma once

#include "plan/cpus/plan.h"

enum { CANDIDATE_LIMIT = 64 };

/* Where the workers go, or how they wait. */
enum layout_kind {
    LAYOUT_PLAN,
    LAYOUT_UNPINNED,
    LAYOUT_PERFORMANCE, /* on performance cores alone */
    LAYOUT_EFFICIENCY,  /* on all efficiency cores too */
    LAYOUT_SIBLINGS,    /* on SMT siblings too */
    LAYOUT_PACKED,      /* one die after another */
    LAYOUT_SPREAD,      /* over all dies in turn */
    LAYOUT_ALL_SOCKETS,
    LAYOUT_SLEEP,    /* as planned, and idle workers never spin */
    LAYOUT_OWN_WAIT, /* as planned, and they wait as the engine has them */
    LAYOUT_COUNT,
};

struct candidate {
    int threads; /* 0 for auto */
    enum layout_kind layout;
};

struct candidates {
    struct candidate list[CANDIDATE_LIMIT];
    int count;
};

/* What the machine offers. */
struct search_space {
    int most_threads; /* 0 if the count cannot be set */
    /* NAME=VALUE for a setting that is not searched; else NULL. */
    const char *fixed_threads, *fixed_wait;
    int advised_threads;
    /* For each layout, the most threads that it has CPUs for; 0 if it is no different here. */
    int room[LAYOUT_COUNT];
    struct cpulist workers[LAYOUT_COUNT]; /* empty where no LIST is needed */
};

/* `most_threads` is what the engine asks for, or 0 if that is unknown. */
void candidates_survey(struct search_space *space, const struct machine *machine,
                       const struct plan *plan, int most_threads);
/* The layouts other than the plan's, given the best count so far. */
struct candidates candidates_layouts(const struct search_space *space, int best_threads);

const char *candidates_layout_name(enum layout_kind layout);
/* The variables for a candidate, or for libplace off if it is NULL: NAME=VALUE words, then NULL.
 * Good until the next call. */
const char *const *candidates_settings(const struct search_space *space,
                                       const struct candidate *candidate);
