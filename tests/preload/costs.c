/* What the frequent hooks must not do. scripts/bench.sh measures what they cost. */
#include "tests/preload/harness.h"
#include "tests/stub/gpu.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdarg.h>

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

static _Thread_local int look_ups;

/* The unwinder and the naming of a site find objects by one of these, whichever glibc has. */
#define COUNTED(name)                                                                              \
    __attribute__((visibility("default"))) int counted_##name(void *a, void *b) __asm__(#name);    \
    int counted_##name(void *a, void *b) {                                                         \
        look_ups++;                                                                                \
        return ((int (*)(void *, void *))dlsym(RTLD_NEXT, #name))(a, b);                           \
    }
COUNTED(dl_iterate_phdr)
COUNTED(_dl_find_object)
COUNTED(dladdr)

CASE(known_site_opens_no_file_and_looks_nothing_up, AUX " PLACE_RULES=keep:sym=none") {
    set_mask(0, A);
    for (volatile int i = 0; i < 30; i++) {
        if (i == 1) {
            EXPECT(look_ups);
            look_ups = 0;
            forbid(SYS_openat, SECCOMP_RET_KILL_PROCESS);
            forbid(SYS_read, SECCOMP_RET_KILL_PROCESS);
        }
        struct actor *brief = actor_start(ASLEEP);
        EXPECT(brief->first_mask & B);
        actor_end(brief);
        work_sleep(10000);
    }
    EXPECT(!look_ups);
}

/* The library takes its lock and opens its files through these. */
#define VISIBLE __attribute__((visibility("default")))
static _Thread_local pthread_mutex_t *held;
static pthread_mutex_t *_Atomic state_lock;
static _Atomic int opens, opens_under_lock;

VISIBLE int pthread_mutex_lock(pthread_mutex_t *mutex) {
    static int (*real)(pthread_mutex_t *);
    real = real ? real : (__typeof__(real))dlsym(RTLD_NEXT, "pthread_mutex_lock");
    state_lock = state_lock ? state_lock : mutex;
    int error = real(mutex);
    held = mutex == state_lock ? mutex : held;
    return error;
}

VISIBLE int pthread_mutex_unlock(pthread_mutex_t *mutex) {
    static int (*real)(pthread_mutex_t *);
    real = real ? real : (__typeof__(real))dlsym(RTLD_NEXT, "pthread_mutex_unlock");
    held = mutex == held ? NULL : held;
    return real(mutex);
}

VISIBLE long syscall(long number, ...) {
    static long (*real)(long, ...);
    long words[6];
    va_list args;
    va_start(args, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(args, long);
    va_end(args);
    bool reads = number == SYS_openat && (words[2] & O_ACCMODE) == O_RDONLY;
    opens += reads;
    opens_under_lock += reads && held;
    real = real ? real : (__typeof__(real))dlsym(RTLD_NEXT, "syscall");
    return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

CASE(no_file_is_read_under_the_lock,
     ALL_AUTO
     " PLACE_THREADS=auto PLACE_WORKER_COUNT=auto PLACE_RULES=keep:sym=none PLACE_LOG=debug",
     .any_stderr = true) {
    EXPECT(told_mask() == BOTH);
    set_mask(0, A);
    EXPECT_MASK(actor_start(LIGHT)->tid, B);
    set_mask_from_outside(getpid(), B);
    EXPECT_MASK(find_thread("libplace"), B);
    control("status");
    EXPECT(state_lock && opens > 20 && !opens_under_lock);
}
