/* Built once for each stand-in runtime, with its LAUNCH and GRAPH names and its SERVED_BY. It does
 * not call the driver, so that a test of a runtime's hook cannot pass by the driver's. */
#include "tests/stub/gpu.h"
#include "tests/stub/work.h"

static int submit(struct gpu_job *job, uint64_t sum) {
    job->done_at = job->duration ? work_now() + job->duration : 0;
    job->argument_sum = sum;
    job->served_by = SERVED_BY;
    return 0;
}

int LAUNCH(struct gpu_job *job, struct dim3 grid, struct dim3 block, void **arguments,
           size_t shared, void *stream) {
    return submit(job, grid.x + grid.y + grid.z + block.x + block.y + block.z +
                           (uintptr_t)arguments + shared + (uintptr_t)stream);
}

/* Every real caller imports more than a launch. Only CUDA's version script exports this. */
int cudaDeviceSynchronize(void) {
    return 0;
}

int GRAPH(struct gpu_job *job, void *stream) {
    return submit(job, (uintptr_t)stream);
}
