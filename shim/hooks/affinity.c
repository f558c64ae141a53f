/* The calls that set a thread's CPUs, and those that ask which or how many there are. */
#include "plan/roles.h"
#include "shim/choices.h"
#include "shim/kernel.h"
#include "shim/objects.h"
#include "shim/real.h"

#include <errno.h>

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
    return name == _SC_NPROCESSORS_ONLN && value > 0 ? choices_count(value) : value;
}

EXPORT int get_nprocs(void) {
    return (int)choices_count(REAL(get_nprocs)());
}

BARE static long plain_syscall(long number, long a, long b, long c, long d, long e, long f) {
    long result = kernel_call(number, a, b, c, d, e, f);
    if (result >= 0 || result < -4095)
        return result;
    errno = (int)-result;
    return -1;
}

static long set_by_syscall(long number, long tid, long size, long mask) {
    struct choice choice = choices_begin((struct target){.tid = (pid_t)tid});
    long result = REAL(syscall)(number, tid, size, mask);
    choices_end(choice, !result);
    return result;
}

/* LLVM's OpenMP sizes its pool this way. Anyone else who goes round libc wants the kernel's answer.
 */
static long get_by_syscall(long number, long tid, long size, void *mask) {
    long result = REAL(syscall)(number, tid, size, mask);
    struct object caller;
    if (result > 0 && objects_find(&caller, (uintptr_t)__builtin_return_address(0)) &&
        roles_is_openmp(text_basename(caller.path)))
        choices_answer((struct target){.tid = (pid_t)tid}, mask, (size_t)result);
    return result;
}

/* Where syscall() goes. It looks nothing up, since an allocator that is starting may be the caller.
 */
void *affinity_pick(long number);
BARE void *affinity_pick(long number) {
    if (number == SYS_sched_setaffinity)
        return (void *)set_by_syscall;
    if (number == SYS_sched_getaffinity)
        return (void *)get_by_syscall;
    void *real = real_known(REAL_syscall);
    return real ? real : (void *)plain_syscall;
}
