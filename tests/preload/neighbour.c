/* Another preloaded library: it hooks dlsym and pthread_create too, and its constructor runs before
 * libplace's. */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)

int neighbour_creates, neighbour_early_cpus;

static void *libc_dlsym(void *handle, const char *name) {
    void *real = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    real = real ? real : dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
    void *volatile address = ((__typeof__(&dlsym))real)(handle, name);
    return address;
}

void *dlsym(void *handle, const char *name) {
    return strcmp(name, "only_the_neighbour_knows") ? libc_dlsym(handle, name) : &neighbour_creates;
}

int pthread_create(pthread_t *handle, const pthread_attr_t *attributes, void *(*start)(void *),
                   void *argument) {
    neighbour_creates++;
    return ((__typeof__(&pthread_create))libc_dlsym(RTLD_NEXT, "pthread_create"))(
        handle, attributes, start, argument);
}

/* As libgomp does with OMP_PROC_BIND: narrows main to its first CPU. */
__attribute__((constructor)) static void start_early(void) {
    cpu_set_t set;
    if (!getenv("TEST_BIND_EARLY") || sched_getaffinity(0, sizeof set, &set))
        return;
    neighbour_early_cpus = CPU_COUNT(&set);
    for (int cpu = CPU_SETSIZE - 1; CPU_COUNT(&set) > 1; cpu--)
        CPU_CLR(cpu, &set);
    sched_setaffinity(0, sizeof set, &set);
}
