/* The calls that set a thread's CPUs, and those that ask which or how many there are. */
#include "shim/base/real.h"
#include "shim/preload/engine_affinity.h"

EXPORT int sched_setaffinity(pid_t tid, size_t size, const cpu_set_t *mask) {
    struct choice choice = choices_begin((struct target){.tid = tid});
    int result = REAL(sched_setaffinity)(tid, size, mask);
    choices_end(choice, !result);
    return result;
}

EXPORT int pthread_setaffinity_np(pthread_t handle, size_t size, const cpu_set_t *mask) {
    struct choice choice = choices_begin((struct target){.handle = &handle});
    int error = REAL(pthread_setaffinity_np)(handle, size, mask);
    choices_end(choice, !error);
    return error;
}

EXPORT int sched_getaffinity(pid_t tid, size_t size, cpu_set_t *mask) {
    int result = REAL(sched_getaffinity)(tid, size, mask);
    if (!result)
        choices_answer((struct target){.tid = tid}, mask, size);
    return result;
}

EXPORT int pthread_getaffinity_np(pthread_t handle, size_t size, cpu_set_t *mask) {
    int error = REAL(pthread_getaffinity_np)(handle, size, mask);
    if (!error)
        choices_answer((struct target){.handle = &handle}, mask, size);
    return error;
}

/* The count of configured CPUs stays true: programs size arrays by it, and index them by CPU
 * number. */
EXPORT BARE long sysconf(int name) {
    long value = REAL(sysconf)(name);
    return name == _SC_NPROCESSORS_ONLN && value > 0
               ? choices_count(value, __builtin_return_address(0))
               : value;
}

EXPORT int get_nprocs(void) {
    return (int)choices_count(REAL(get_nprocs)(), __builtin_return_address(0));
}
