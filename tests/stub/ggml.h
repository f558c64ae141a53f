/* A stand-in for ggml's CPU backend: the same names and calling conventions, and a team that waits
 * at barriers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct graph {
    int steps, microseconds; /* barriers, and the work of the whole team between two */
    /* Results, up to the last field. */
    uint64_t sum;            /* the same for any number of threads */
    volatile int began_with; /* threads, as soon as it has begun */
    int threads;
    int worker_tid, host_cpu, worker_cpu; /* the CPUs on which they began */
    bool had_pool;
    bool yields; /* the caller sets this for a team that yields at a barrier, where ggml spins */
};

/* Plans and computes, as ggml's backend does. `pool` is only looked at. */
typedef void backend_compute(struct graph *graph, int threads, void *pool);
backend_compute ggml_backend_compute;
