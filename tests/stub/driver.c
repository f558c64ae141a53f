#include "tests/stub/gpu.h"
#include "tests/stub/work.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

enum { NOT_FOUND = 500, PER_THREAD_STREAM = 2 };

static _Atomic int tids[2];

static void poll_events(int index, const char *name) {
    pthread_setname_np(pthread_self(), name);
    tids[index] = (int)syscall(SYS_gettid);
    for (;;) {
        work_sleep(5000);
        work_compute(1, 10);
    }
}

static void *event_handler(void *unused) {
    poll_events(0, "cuda-EvtHandlr");
    return unused;
}

static int context_thread(void *unused) {
    poll_events(1, "cuda00001400006");
    return unused != NULL;
}

int cuInit(unsigned flags) {
    pthread_t handler;
    thrd_t context;
    if (flags || pthread_create(&handler, NULL, event_handler, NULL) ||
        thrd_create(&context, context_thread, NULL) != thrd_success)
        return 1;
    while (!tids[0] || !tids[1])
        work_sleep(100);
    return 0;
}

int cuCtxGetDevice(int *device) {
    *device = 0;
    return !getenv("STAND_IN_GPU");
}

int cuDeviceGetPCIBusId(char *address, int size, int device) {
    return device || snprintf(address, (size_t)size, "%s", getenv("STAND_IN_GPU")) < 0;
}

int cuStandInThread(int index) {
    return tids[index];
}

static int submit(struct gpu_job *job, uint64_t sum, int served_by) {
    job->done_at = job->duration ? work_now() + job->duration : 0;
    job->argument_sum = sum;
    job->served_by = served_by;
    return 0;
}

#define LAUNCH(name, served_by)                                                                    \
    int name(struct gpu_job *job, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, \
             unsigned bz, unsigned shared, void *stream, void **parameters, void **extra) {        \
        uint64_t all[] = {gx,                                                                      \
                          gy,                                                                      \
                          gz,                                                                      \
                          bx,                                                                      \
                          by,                                                                      \
                          bz,                                                                      \
                          shared,                                                                  \
                          (uintptr_t)stream,                                                       \
                          (uintptr_t)parameters,                                                   \
                          (uintptr_t)extra};                                                       \
        uint64_t sum = 0;                                                                          \
        for (int i = 0; i < 10; i++)                                                               \
            sum = sum * 10 + all[i];                                                               \
        return submit(job, sum, served_by);                                                        \
    }
LAUNCH(cuLaunchKernel, BY_DRIVER)
LAUNCH(cuLaunchKernel_ptsz, BY_DRIVER_PTSZ)

int cuGraphLaunch(struct gpu_job *job, void *stream) {
    return submit(job, (uintptr_t)stream, BY_DRIVER);
}

int cuGetProcAddress(const char *name, void **address, int version, uint64_t flags) {
    *address = NULL;
    if (!strcmp(name, "cuGetProcAddress"))
        *address = version >= 12000 ? (void *)cuGetProcAddress_v2 : (void *)cuGetProcAddress;
    else if (!strcmp(name, "cuLaunchKernel"))
        *address =
            flags == PER_THREAD_STREAM ? (void *)cuLaunchKernel_ptsz : (void *)cuLaunchKernel;
    else if (!strcmp(name, "cuGraphLaunch"))
        *address = (void *)cuGraphLaunch;
    else if (!strcmp(name, "cuInit"))
        *address = (void *)cuInit;
    return *address ? 0 : NOT_FOUND;
}

int cuGetProcAddress_v2(const char *name, void **address, int version, uint64_t flags,
                        int *status) {
    int result = cuGetProcAddress(name, address, version, flags);
    if (status)
        *status = result != 0;
    return result;
}
