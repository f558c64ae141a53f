/* PLAN_PADDING gives each build a plan of another size. With UNFAMILIAR a function is missing, and
 * with IK it has one of ik_llama.cpp's. */
#include "tests/stub/ggml.h"
#include "tests/stub/work.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifdef _OPENMP
#include <omp.h>
#endif

#pragma GCC visibility push(default)
#define OPAQUE __attribute__((noinline, weak))

enum { PARTS = 24, THREAD_LIMIT = 64 };

struct plan {
    char padding[PLAN_PADDING];
    int threads;
    void *pool;
};

struct member {
    pthread_t handle;
    struct graph *graph;
    _Atomic int *arrivals;
    int index, count;
    uint64_t sum;
};

static void *compute_part(void *argument) {
    struct member *self = argument;
    struct graph *graph = self->graph;
    if (self->index == 1) {
        graph->worker_cpu = sched_getcpu();
        graph->worker_tid = (int)syscall(SYS_gettid);
    }
    for (int step = 1; step <= graph->steps; step++) {
        for (int part = self->index; part < PARTS; part += self->count)
            self->sum += work_compute((uint64_t)part * (uint64_t)step, graph->microseconds / PARTS);
        for (++*self->arrivals; *self->arrivals < step * self->count;)
            if (graph->yields)
                sched_yield();
    }
    return NULL;
}

OPAQUE struct plan ggml_graph_plan(const struct graph *graph, int threads, void *pool) {
    (void)graph;
    return (struct plan){.threads = threads > 0 ? threads : 4, .pool = pool};
}

OPAQUE void ggml_graph_compute(struct graph *graph, const struct plan *plan) {
    struct member members[THREAD_LIMIT];
    _Atomic int arrivals = 0;
    int count = plan->threads;
    graph->began_with = count;
    graph->host_cpu = sched_getcpu();
#ifdef _OPENMP
#pragma omp parallel num_threads(count)
    {
#pragma omp single
        count = omp_get_num_threads();
        int index = omp_get_thread_num();
        members[index] = (struct member){0, graph, &arrivals, index, count, 0};
        compute_part(&members[index]);
    }
#else
    for (int i = count - 1; i >= 0; i--) {
        members[i] = (struct member){0, graph, &arrivals, i, count, 0};
        if (!i)
            compute_part(members);
        else if (pthread_create(&members[i].handle, NULL, compute_part, &members[i]))
            abort();
    }
    for (int i = 1; i < count; i++)
        pthread_join(members[i].handle, NULL);
#endif
    graph->threads = count;
    graph->had_pool = plan->pool;
    for (graph->sum = 0; count-- > 0;)
        graph->sum += members[count].sum;
}

#ifndef UNFAMILIAR
void ggml_threadpool_new(void) {
}
#endif

#ifdef IK
void iqk_mul_mat(void) {
}
#endif

void ggml_backend_compute(struct graph *graph, int threads, void *pool) {
    struct plan plan = ggml_graph_plan(graph, threads, pool);
    ggml_graph_compute(graph, &plan);
}
