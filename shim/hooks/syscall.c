/* syscall(), by which some programs make the calls that other hooks watch. */
#include "plan/threads/runtime_table.h"
#include "shim/base/kernel.h"
#include "shim/base/objects.h"
#include "shim/base/real.h"
#include "shim/core/engine_affinity.h"
#include "shim/core/start.h"

#include <errno.h>

BARE static long plain_syscall(long number, long a, long b, long c, long d, long e, long f) {
    long result = system_call(number, a, b, c, d, e, f);
    if (result >= 0 || result < -4095)
        return result;
    errno = (int)-result;
    return -1;
}

static long set_by_syscall(long number, long tid, long size, long mask) {
    start_library();
    struct pending_set pending = engine_set_begin((struct target){.tid = (pid_t)tid});
    long result = REAL(syscall)(number, tid, size, mask);
    engine_set_end(pending, !result);
    return result;
}

/* An OpenMP runtime may size its pool this way. Anyone else who goes round libc wants the
 * kernel's answer. */
static long get_by_syscall(long number, long tid, long size, void *mask) {
    long result = REAL(syscall)(number, tid, size, mask);
    struct object caller;
    if (result > 0 && start_library() &&
        objects_find(&caller, (uintptr_t)__builtin_return_address(0)) &&
        runtime_table[runtime_of_file(objects_name(&caller))].is_openmp)
        engine_answer_mask((struct target){.tid = (pid_t)tid}, mask, (size_t)result);
    return result;
}

/* libnuma binds memory this way. */
static long set_memory_policy(long number, long mode, const unsigned long *nodes, long size) {
    long result = REAL(syscall)(number, mode, nodes, size);
    if (!result && start_library())
        engine_set_memory_policy((int)mode, size > 1 ? nodes : NULL);
    return result;
}

static long set_capabilities(long number, void *header, void *data) {
    (void)number;
    return capset(header, data);
}

static long change_namespace(long number, long first, long second) {
    return number == SYS_unshare ? unshare((int)first) : setns((int)first, (int)second);
}

/* Where syscall() goes. It looks nothing up, since an allocator that is starting may be
 * the caller. */
void *syscall_choose_target(long number);
BARE void *syscall_choose_target(long number) {
    if (number == SYS_sched_setaffinity)
        return (void *)set_by_syscall;
    if (number == SYS_sched_getaffinity)
        return (void *)get_by_syscall;
    if (number == SYS_set_mempolicy)
        return (void *)set_memory_policy;
    if (number == SYS_capset)
        return (void *)set_capabilities;
    if (number == SYS_unshare || number == SYS_setns)
        return (void *)change_namespace;
    void *real = real_known(REAL_syscall);
    return real ? real : (void *)plain_syscall;
}
