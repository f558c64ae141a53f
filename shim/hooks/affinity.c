/* The calls that set a thread's CPUs, and those that ask which or how many there are. */
#include "shim/base/real.h"
#include "shim/core/engine_affinity.h"
#include "shim/core/start.h"
#include "shim/runtimes/dispatch.h"

EXPORT int sched_setaffinity(pid_t tid, size_t size, const cpu_set_t *mask) {
    start_library();
    struct pending_set pending = engine_set_begin((struct target){.tid = tid});
    int result = REAL(sched_setaffinity)(tid, size, mask);
    engine_set_end(pending, !result);
    return result;
}

EXPORT int pthread_setaffinity_np(pthread_t handle, size_t size, const cpu_set_t *mask) {
    start_library();
    struct pending_set pending = engine_set_begin((struct target){.handle = &handle});
    int error = REAL(pthread_setaffinity_np)(handle, size, mask);
    engine_set_end(pending, !error);
    return error;
}

EXPORT int sched_getaffinity(pid_t tid, size_t size, cpu_set_t *mask) {
    int result = REAL(sched_getaffinity)(tid, size, mask);
    if (!result && start_library())
        engine_answer_mask((struct target){.tid = tid}, mask, size);
    return result;
}

EXPORT int pthread_getaffinity_np(pthread_t handle, size_t size, cpu_set_t *mask) {
    int error = REAL(pthread_getaffinity_np)(handle, size, mask);
    if (!error && start_library()) {
        engine_answer_mask((struct target){.handle = &handle}, mask, size);
        dispatch_answer_mask(mask, size, __builtin_return_address(0));
    }
    return error;
}

/* The count of configured CPUs stays true: programs size arrays by it, and index them by CPU
 * number. */
EXPORT BARE long sysconf(int name) {
    long value = REAL(sysconf)(name);
    bool answers = name == _SC_NPROCESSORS_ONLN && value > 0 && start_library();
    return answers ? engine_answer_count(value, __builtin_return_address(0)) : value;
}

EXPORT int get_nprocs(void) {
    int count = REAL(get_nprocs)();
    return start_library() ? (int)engine_answer_count(count, __builtin_return_address(0)) : count;
}
