/* The stand-in GPU: a driver and two runtimes with the real libraries' names, symbol versions and
 * calling shapes. A "kernel" is a deadline that the host spins on. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct gpu_job {
    int64_t duration, done_at; /* nanoseconds */
    uint64_t argument_sum;     /* shows that every argument arrived */
    int served_by;             /* which library took the call */
};

enum { BY_DRIVER = 1, BY_DRIVER_PTSZ, BY_RUNTIME, BY_RUNTIME_COPY, BY_HIP };

typedef int driver_launch(struct gpu_job *job, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                          unsigned by, unsigned bz, unsigned shared, void *stream,
                          void **parameters, void **extra);
typedef int graph_launch(struct gpu_job *job, void *stream);
typedef int get_proc_address(const char *name, void **address, int version, uint64_t flags,
                             int *status);
struct dim3 {
    unsigned x, y, z;
};
typedef int runtime_launch(struct gpu_job *job, struct dim3 grid, struct dim3 block,
                           void **arguments, size_t shared, void *stream);

/* Starts the driver's two threads: one with pthread_create, one without. */
int cuInit(unsigned flags);
int cuStandInThread(int index);
/* The thread has a context if STAND_IN_GPU holds a PCI address. */
int cuCtxGetDevice(int *device);
int cuDeviceGetPCIBusId(char *address, int size, int device);
driver_launch cuLaunchKernel, cuLaunchKernel_ptsz;
graph_launch cuGraphLaunch, cudaGraphLaunch, hipGraphLaunch;
int cudaDeviceSynchronize(void);
get_proc_address cuGetProcAddress_v2;
int cuGetProcAddress(const char *name, void **address, int version, uint64_t flags);
runtime_launch cudaLaunchKernel, hipLaunchKernel;

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
