/* The one table of compute runtimes: how to recognise each, what the library can do for it, and
 * what a user sets by hand. The library acts on it, and placectl takes its advice from it. */
#pragma once

#include <stdbool.h>

/* Of two teams that are equally busy, the earlier is named first. */
enum runtime_id {
    RUNTIME_NONE,
    RUNTIME_GGML,
    RUNTIME_ONNX,
    RUNTIME_OPENVINO,
    RUNTIME_CTRANSLATE2,
    RUNTIME_PYTORCH,
    RUNTIME_TENSORFLOW,
    RUNTIME_TBB,
    RUNTIME_GNU_OPENMP,
    RUNTIME_LLVM_OPENMP,
    RUNTIME_MKL,
    RUNTIME_OPENBLAS,
    RUNTIME_COUNT
};

/* When the library can set the count, or the waiting. */
enum lever { LEVER_NONE, LEVER_AT_START, LEVER_LIVE };

/* What a runtime counts to find its default size. */
enum default_size { SIZE_BY_CPUS, SIZE_BY_CORES, SIZE_BY_MACHINE_CORES };

struct runtime {
    const char *name;
    const char *files[5];     /* globs for the names of its libraries */
    const char *needs_worker; /* the glob of those that `auto` leaves two threads; may be NULL */
    const char
        *rules_out_forks; /* the glob of one that forks with a fixed count lack; may be NULL */
    enum lever count, wait;
    enum default_size default_size;
    bool fits_requests; /* a count that the program asks for is an upper bound; else it stays */
    bool is_engine;     /* it is loaded to run a model, and not by any script that has an array */
    bool starts_pool;   /* the threads that its libraries start are workers */
    bool on_openmp; /* it may compute on an OpenMP runtime's threads, and then waits as they do */
    bool spins_in_calls; /* whatever its waiting, so two of its threads must not share a CPU */
    bool takes_answers;  /* its getenv of the first variable in each of the two lists is answered */
    /* Those by which the user sets its count and its waiting, which then stay. */
    const char *variables[5], *wait_variables[4];
    const char *brief_spin, *no_spin; /* the answers for waiting */
    const char *count_by_hand;        /* the option or variable */
    const char *wait_by_hand;         /* the setting under which it does not spin; may be NULL */
};

extern const struct runtime runtime_table[RUNTIME_COUNT];

/* The runtime that a library belongs to, by the name of its file. */
enum runtime_id runtime_of_file(const char *file_name);
bool runtime_needs_worker(enum runtime_id id, const char *file_name);
/* The first of `names` that has a value in `environment`, which may be NULL; or NULL. */
const char *runtime_first_set(const char *const *names, char *const *environment);
bool runtime_is_openmp(enum runtime_id id);
