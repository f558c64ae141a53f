/* ggml linked into a program that also has a parallel region of its own. */
#include "tests/stub/ggml.h"

#include <omp.h>
#include <stdio.h>

int main(void) {
    struct graph graph = {.steps = 3, .microseconds = 48, .yields = true};
    int own = 0;
    ggml_backend_compute(&graph, 4, NULL);
#pragma omp parallel num_threads(4)
#pragma omp single
    own = omp_get_num_threads();
    printf("%d %d %llx\n", graph.threads, own, (unsigned long long)graph.sum);
    return 0;
}
