/* Width for a Python extension that computes on OpenMP.
 *
 * A call begins where the extension releases Python's global interpreter lock, the GIL, and ends
 * where it takes the GIL back. In between, the calling thread's OpenMP count is the call's width.
 * Python code only runs with the GIL, so it always sees the program's own count. A free-threaded
 * Python has no GIL, but extensions call the same functions at the same places. */
#pragma once

#include "shim/runtimes/openmp.h"

struct nogil_runtime {
    enum runtime_id id;
    struct openmp_count openmp; /* nogil_attach fills this in */

    /* The rest may be NULL. The first sets a new thread's OpenMP count as the runtime would. */
    int (*prepare_thread)(void);
    /* A BLAS inside the runtime may have a count of its own for each thread. Its setter returns the
     * setting that it replaces. */
    int (*get_blas_count)(void);
    int (*set_blas_count)(int count);
    /* Whether the program has asked for results that repeat. */
    bool (*is_repeatable)(void);
    /* Called before a call is narrowed, which happens only if it returns true. */
    bool (*may_narrow)(void);
};

/* Gives the runtime its width, wholly or not at all. `binding` is the extension module. It is given
 * `release` in place of PyEval_SaveThread, which has to return nogil_release(runtime). `computing`
 * is the object that has the parallel code; its OpenMP runtime is the one that is narrowed. */
bool nogil_attach(struct nogil_runtime *runtime, struct importer binding, struct importer computing,
                  void *(*release)(void));
void *nogil_release(const struct nogil_runtime *runtime);
/* Follows the GIL in another extension, whose code may run inside a call and call back into Python.
 * No call begins there. It returns false if that cannot be done. */
bool nogil_follow(struct importer extension);
/* The same for an extension that does not know the runtime. It may still take the GIL inside a
 * call, as numpy does to free an array that a tensor has borrowed. */
bool nogil_follow_callbacks(struct importer extension);

/* If the calling thread is in a call of this runtime, the rest of that call has the program's own
 * count. This is for code that must not see another. */
void nogil_give_back(enum runtime_id id);
/* Given the calling thread's OpenMP count, returns the one that it would have without its width. */
int nogil_own_count(int count);
