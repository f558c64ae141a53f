/* What the adapters of the OpenMP runtimes share, and those of the runtimes that compute on them.
 */
#pragma once

#include "shim/runtimes/adapter.h"

/* An OpenMP runtime's own functions for the calling thread's count, past any thunk of ours. */
struct openmp_count {
    int (*get)(void);
    void (*set)(int count);
    int (*get_level)(void); /* above 0 inside a parallel region */
};

/* Finds those of the copy of OpenMP that `user` is bound to, and keeps that copy loaded. */
bool openmp_find_count(struct openmp_count *count, struct importer user);

/* Whether the default count of an OpenMP runtime that is starting has to stay as it is. */
bool openmp_keeps_default(enum runtime_id id);
/* Whether libplace may set the runtime's waiting. If not, it records why. */
bool openmp_may_set_waiting(enum runtime_id id);
