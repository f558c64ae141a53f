/* A hand-written loader, which has a variable with the name of each function. */
#include <dlfcn.h>
#include <stddef.h>

#pragma GCC visibility push(default)

void *cuLaunchKernel, *cuGetProcAddress_v2, *cudaLaunchKernel, *vkQueueSubmit;
int (*cuGraphLaunch)(void *job, void *stream);

int variables_launch(const char *driver, void *job) {
    cuLaunchKernel = cuGetProcAddress_v2 = cudaLaunchKernel = vkQueueSubmit = job;
    cuGraphLaunch = (int (*)(void *, void *))dlsym(dlopen(driver, RTLD_NOW), "cuGraphLaunch");
    return cuGraphLaunch(job, NULL);
}
