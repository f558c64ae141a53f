/* Another preloaded library: it hooks some of the same calls, and its constructor runs before
 * libplace's. */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma GCC visibility push(default)

_Atomic int neighbour_creates;
int neighbour_early_cpus, neighbour_asks = 1;
pthread_t neighbour_worker;
/* What a case would have happen inside a call, where libplace is half done with it. */
void (*neighbour_before_create)(void), (*neighbour_after_create)(pthread_t),
    (*neighbour_after_pin)(void);

static void *libc_dlsym(void *handle, const char *name) {
    void *real = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    real = real ? real : dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
    void *volatile address = ((__typeof__(&dlsym))real)(handle, name);
    return address;
}

void *dlsym(void *handle, const char *name) {
    return strcmp(name, "only_the_neighbour_knows") ? libc_dlsym(handle, name) : &neighbour_creates;
}

struct start {
    void *(*routine)(void *);
    void *argument;
};

/* Calls a hook on the new thread, before libplace's own start routine has run. */
static void *ask_first(void *block) {
    struct start start = *(struct start *)block;
    cpu_set_t set;
    free(block);
    if (neighbour_asks) {
        usleep(neighbour_creates % 2 * 5000);
        sched_getaffinity(0, sizeof set, &set);
    }
    return start.routine(start.argument);
}

int pthread_create(pthread_t *handle, const pthread_attr_t *attributes, void *(*start)(void *),
                   void *argument) {
    struct start *block = malloc(sizeof *block);
    *block = (struct start){start, argument};
    neighbour_creates++;
    if (neighbour_before_create)
        neighbour_before_create();
    int error = ((__typeof__(&pthread_create))libc_dlsym(RTLD_NEXT, "pthread_create"))(
        handle, attributes, ask_first, block);
    if (!error && neighbour_after_create)
        neighbour_after_create(*handle);
    return error;
}

int pthread_setaffinity_np(pthread_t handle, size_t size, const cpu_set_t *set) {
    int error = ((__typeof__(&pthread_setaffinity_np))libc_dlsym(
        RTLD_NEXT, "pthread_setaffinity_np"))(handle, size, set);
    if (neighbour_after_pin)
        neighbour_after_pin();
    return error;
}

static void *nothing(void *unused) {
    return unused;
}

static void restart_worker(void) {
    pthread_create(&neighbour_worker, NULL, nothing, NULL);
}

/* As libgomp does with OMP_PROC_BIND: narrows main to its first CPU. */
__attribute__((constructor)) static void start_early(void) {
    cpu_set_t set;
    pthread_atfork(NULL, NULL, restart_worker);
    if (!getenv("TEST_BIND_EARLY") || sched_getaffinity(0, sizeof set, &set))
        return;
    neighbour_early_cpus = CPU_COUNT(&set);
    for (int cpu = CPU_SETSIZE - 1; CPU_COUNT(&set) > 1; cpu--)
        CPU_CLR(cpu, &set);
    sched_setaffinity(0, sizeof set, &set);
}
