/* What is known of each compute runtime: how to recognise it, what the library can do for it at
 * best, and what a user sets by hand. The rows are in runtime_list.h. */
#pragma once

#include <stdbool.h>

enum runtime_id {
    RUNTIME_NONE,
#define RUNTIME(id, ...) RUNTIME_##id,
#include "plan/threads/runtime_list.h"
#undef RUNTIME
    RUNTIME_COUNT
};

/* When the library can move a lever: never, only before the pool starts, or at any time. */
enum lever { LEVER_NONE, LEVER_AT_START, LEVER_LIVE };

/* The count is how many threads a pool has, waiting is whether its idle workers spin or sleep, and
 * width is how many threads one call uses. A count is live only in a runtime that is given one
 * anew for each call, so that no program can read it back. There, count and width are the same. */
struct levers {
    enum lever count, wait, width;
};

/* What a runtime counts to find its default size. */
enum default_size { SIZE_BY_CPUS, SIZE_BY_CORES, SIZE_BY_MACHINE_CORES };

/* Each list of strings ends with a NULL, and a single string may be NULL. */
struct runtime {
    const char *name;
    const char *files[5];         /* globs for the names of its libraries */
    const char *programs[5];      /* globs for programs that have it, for where maps are hidden */
    const char *count_readers[4]; /* globs for libraries that count CPUs only to size its pool */
    const char *needs_worker;     /* a glob for those libraries in which a pool keeps two threads */

    /* What the library could do after a restart under `placectl run`. For a process that has the
     * library, go by what it reports instead (`struct team`). */
    struct levers levers;
    enum default_size default_size;
    const char *width_needs; /* a glob for the library without which there is no width */
    /* A glob for a library that shows that the runtime is being loaded with its width. Its OpenMP's
     * default count is then not lowered. */
    const char *keeps_openmp_default;

    bool fits_requests; /* not only its default is lowered, but also a count that is asked for */
    bool is_engine;     /* it is loaded to run a model, and not by any script that has an array */
    bool starts_pool;   /* the threads that its libraries start are workers */
    bool is_openmp, is_blas;
    bool brings_openvino; /* it loads OpenVINO and oneTBB, whether or not it computes with them */
    bool on_openmp; /* it may compute on an OpenMP runtime's threads, and then waits as they do */
    bool spins_in_calls; /* its threads spin for each other inside a call, however idle ones wait */
    bool never_spins_long; /* under PLACE_WAIT, its idle workers spin only briefly */

    /* The variables by which a user sets its count and its waiting. These win over the library. */
    const char *variables[5], *wait_variables[4];
    const char *count_by_hand; /* the option or variable, for advice */
    const char *wait_by_hand;  /* the setting under which it does not spin, for advice */
};

extern const struct runtime runtime_table[RUNTIME_COUNT];

/* The runtime that a library belongs to, going by the name of its file. */
enum runtime_id runtime_of_file(const char *file_name);
/* The runtime that a program has, going by the name of its process. */
enum runtime_id runtime_of_program(const char *process_name);
/* Whether `auto` leaves a pool of this library two threads, even on one CPU. */
bool runtime_needs_worker(enum runtime_id id, const char *file_name);
/* The first of `names` that has a value in `environment`, or NULL. `environment` may be NULL. */
const char *runtime_first_set(const char *const *names, char *const *environment);
/* The word for a lever in the library's answers and in JSON. */
const char *runtime_lever_name(enum lever lever);
