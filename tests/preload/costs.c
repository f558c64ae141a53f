/* What the frequent hooks must not do. scripts/bench.sh measures what they cost. */
#include "tests/preload/harness.h"
#include "tests/stub/gpu.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/seccomp.h>

CASE(launch_makes_no_system_call, ALL_AUTO) {
    graph_launch *by_pointer =
        (graph_launch *)dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGraphLaunch");
    struct gpu_job job = {0};
    for (volatile int i = 0; i < 1000; i++) {
        if (i == 1)
            allow_only(SYS_exit_group);
        EXPECT(!cudaGraphLaunch(&job, NULL) && !by_pointer(&job, NULL));
    }
    _exit(0);
}

CASE(known_site_opens_no_file, AUX " PLACE_RULES=keep:sym=none") {
    set_mask(0, A);
    for (volatile int i = 0; i < 30; i++) {
        if (i == 1) {
            forbid(SYS_openat, SECCOMP_RET_KILL_PROCESS);
            forbid(SYS_read, SECCOMP_RET_KILL_PROCESS);
        }
        struct actor *brief = actor_start(ASLEEP);
        EXPECT(brief->first_mask & B);
        actor_end(brief);
        work_sleep(10000);
    }
}

/* The kernel's count of this thread's reads, however they were made. Asking adds one. */
static long count_reads(void) {
    char text[256] = "", *at;
    int saved = errno, fd = open("/proc/thread-self/io", O_RDONLY);
    if (fd < 0 || read(fd, text, sizeof text - 1) < 0 || !(at = strstr(text, "syscr:")))
        skip("this kernel does not count a thread's reads");
    close(fd);
    errno = saved;
    return strtol(at + strlen("syscr:"), NULL, 10);
}

/* The library takes its locks through these. */
#define VISIBLE __attribute__((visibility("default")))
static _Atomic bool watching;
static _Thread_local long held, reads_before;
static _Atomic long unlocks, reads_under_lock;

VISIBLE int pthread_mutex_lock(pthread_mutex_t *mutex) {
    static int (*real)(pthread_mutex_t *);
    real = real ? real : (__typeof__(real))dlsym(RTLD_NEXT, "pthread_mutex_lock");
    if (watching && !held++)
        reads_before = count_reads() + 1;
    return real(mutex);
}

VISIBLE int pthread_mutex_unlock(pthread_mutex_t *mutex) {
    static int (*real)(pthread_mutex_t *);
    real = real ? real : (__typeof__(real))dlsym(RTLD_NEXT, "pthread_mutex_unlock");
    if (held && !--held) {
        reads_under_lock += count_reads() - reads_before;
        unlocks++;
    }
    return real(mutex);
}

CASE(no_file_is_read_under_the_lock,
     AUX " PLACE_WORKER_CPUS=auto PLACE_THREADS=auto PLACE_WORKER_COUNT=auto"
         " PLACE_RULES=keep:sym=none PLACE_LOG=debug",
     .any_stderr = true) {
    watching = true;
    EXPECT(told_mask() == BOTH);
    set_mask(0, A);
    EXPECT_MASK(actor_start(LIGHT)->tid, B);
    set_mask_from_outside(getpid(), B);
    EXPECT_MASK(await_library_thread(), B);
    control("status");
    EXPECT(unlocks > 5 && !reads_under_lock);

    /* A read under a lock would have been seen. */
    pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
    EXPECT(!pthread_mutex_lock(&own) && mask_of(getpid()) && !pthread_mutex_unlock(&own));
    EXPECT(reads_under_lock == 1);
}
