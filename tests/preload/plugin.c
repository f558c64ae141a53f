/* A library that is opened with RTLD_LOCAL, as PyTorch's are, and brings its own runtime. */
#include "tests/stub/gpu.h"

#include <dlfcn.h>
#include <pthread.h>

#pragma GCC visibility push(default)

int plugin_launch(void) {
    struct gpu_job job = {0};
    return cudaGraphLaunch(&job, NULL) ? 0 : job.served_by;
}

#ifdef SYNCHRONIZES
int plugin_synchronize(void) {
    return cudaDeviceSynchronize();
}
#endif

/* Volatile prevents a tail call, after which dlsym would see another caller. */
void *plugin_find(void *handle, const char *name) {
    void *volatile address = dlsym(handle, name);
    return address;
}

static void *launch_once(void *unused) {
    return plugin_launch() ? unused : NULL;
}

/* This waits for a thread while the loader's lock is held. */
__attribute__((constructor)) static void start(void) {
    pthread_t thread;
    if (LAUNCH_AT_LOAD && !pthread_create(&thread, NULL, launch_once, NULL))
        pthread_join(thread, NULL);
}
