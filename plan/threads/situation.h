/* What decide() is given, besides the threads. */
#pragma once

#include "plan/cpus/plan.h"

struct situation {
    const struct settings *settings;
    const struct machine *machine; /* NULL if it has not been read, or is out of date */
    const struct plan *plan;
    const struct cpuset *allowed;
    const struct teams *teams;
    bool enabled;        /* the switch */
    bool placement_on;   /* else no thread is moved */
    bool assume_engine;  /* without waiting for its threads to show it */
    bool uses_gpu;       /* a thread has launched GPU work, though it may have ended since */
    bool openmp_binds;   /* the user has told OpenMP to bind its threads to CPUs */
    bool measures_waits; /* so that a move which makes a thread wait can be undone */
    /* The program counts its CPUs and starts children by bare system calls, as Go does. We cannot
     * hide a narrow mask from those. */
    bool runtime_reads_masks;
    bool pins_are_inherited; /* by new threads that we cannot reach in time */
};
