/* A runtime whose launch function is chosen at load time. */
#include "tests/stub/gpu.h"

static int launch(struct gpu_job *job, void *stream) {
    (void)stream;
    job->served_by = BY_HIP;
    return 0;
}

__attribute__((used)) static graph_launch *choose(void) {
    return launch;
}

__attribute__((ifunc("choose"))) int cudaGraphLaunch(struct gpu_job *job, void *stream);
