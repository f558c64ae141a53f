#include "shim/base/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

/* The kernel's encoding (MAKE_THREAD_CPUCLOCK): the inverted tid, then the kind of clock. */
enum { CLOCK_TID_SHIFT = 3, CLOCK_PROCESS_SCHED = 2, CLOCK_THREAD_SCHED = 6 };

static bool scheduling_kills, sharing_kills;

pid_t kernel_pid(void) {
    return (pid_t)KERNEL(SYS_getpid);
}

pid_t kernel_tid(void) {
    return (pid_t)KERNEL(SYS_gettid);
}

static int64_t read_cpu_clock(pid_t id, unsigned kind) {
    struct timespec time = {0};
    long result =
        KERNEL(SYS_clock_gettime, (clockid_t)(~(unsigned)id << CLOCK_TID_SHIFT | kind), &time);
    return result < 0 ? result : time.tv_sec * 1000000000 + time.tv_nsec;
}

int64_t kernel_thread_time(pid_t tid) {
    return read_cpu_clock(tid, CLOCK_THREAD_SCHED);
}

int64_t kernel_process_time(pid_t pid) {
    return read_cpu_clock(pid, CLOCK_PROCESS_SCHED);
}

pid_t kernel_tid_of(pthread_t handle) {
    clockid_t clock = 0;
    pthread_getcpuclockid(handle, &clock);
    return (pid_t)(~(unsigned)clock >> CLOCK_TID_SHIFT);
}

void kernel_nap(int64_t nanoseconds) {
    struct timespec time = {.tv_nsec = nanoseconds};
    KERNEL(SYS_nanosleep, &time);
}

/* A wait for 0, with no time to wait, does nothing but read the word. */
bool kernel_is_nonzero(uintptr_t address) {
    static const struct timespec no_time;
    return address && KERNEL(SYS_futex, address, FUTEX_WAIT_PRIVATE, 0, &no_time) == -EAGAIN;
}

/* After unshare(CLONE_NEWPID), a first child would be that namespace's init, and none could follow
 * it. */
static bool children_share_namespace(void) {
    char own[32] = "", next[32] = "";
    KERNEL(SYS_readlinkat, AT_FDCWD, "/proc/self/ns/pid", own, sizeof own - 1);
    KERNEL(SYS_readlinkat, AT_FDCWD, "/proc/self/ns/pid_for_children", next, sizeof next - 1);
    return !strcmp(own, next);
}

/* The child runs no signal handler, dumps no core, and sends no SIGCHLD, so no wait of the
 * program's finds it. Where there can be no child, the worst is assumed. */
static bool filter_kills(long call) {
    int status = -1;
    uint64_t all = UINT64_MAX, saved;
    KERNEL(SYS_rt_sigprocmask, SIG_SETMASK, &all, &saved, sizeof saved);
    long child = children_share_namespace() ? KERNEL(SYS_clone, 0) : -1;
    if (!child) {
        KERNEL(SYS_prctl, PR_SET_DUMPABLE, 0);
        KERNEL(call, -1); /* no thread and no segment has this id */
        KERNEL(SYS_exit, 0);
    }
    if (child > 0)
        KERNEL(SYS_wait4, child, &status, __WALL);
    KERNEL(SYS_rt_sigprocmask, SIG_SETMASK, &saved, NULL, sizeof saved);
    return status;
}

/* systemd forbids calls by the group, so one call stands for each of @resources and @ipc. */
void kernel_probe_filter(void) {
    if (KERNEL(SYS_prctl, PR_GET_SECCOMP) <= 0)
        return;
    scheduling_kills = filter_kills(SYS_sched_setaffinity);
    sharing_kills = filter_kills(SYS_shmctl);
}

bool kernel_may_share_memory(void) {
    return !sharing_kills;
}

long kernel_set_mask(pid_t tid, size_t size, const void *mask) {
    return scheduling_kills ? -EPERM : KERNEL(SYS_sched_setaffinity, tid, size, mask);
}
