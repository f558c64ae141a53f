/* Usage: large-node CPUS COMMAND... Becomes the command, to which the kernel then seems to offer
 * that many CPUs. tests/pods.py makes /sys and /proc agree.
 *
 * A seccomp filter hands the two affinity calls to a supervisor, which remembers each thread's
 * made-up mask and folds it onto the real CPUs. So every part of a program gets the same answers,
 * libplace included, however it makes the call. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREAD_LIMIT = 1 << 16 };

static cpu_set_t node;
static int real[CPU_SETSIZE], real_count;

static struct thread {
    pid_t tid;
    cpu_set_t mask;
    cpu_set_t inherited; /* in a main thread: the mask of the process's latest thread to clone */
} threads[THREAD_LIMIT];

static pid_t read_status(pid_t tid, const char *field) {
    char path[40], status[2000] = "";
    snprintf(path, sizeof path, "/proc/%d/status", tid);
    int fd = open(path, O_RDONLY);
    const char *found = read(fd, status, sizeof status - 1) > 0 ? strstr(status, field) : NULL;
    close(fd);
    return found ? (pid_t)strtol(found + strlen(field), NULL, 10) : 0;
}

/* A thread is first seen some time after its start, and is taken for the latest one to be cloned.
 */
static struct thread *find(pid_t tid) {
    struct thread *thread = &threads[tid % THREAD_LIMIT];
    if (thread->tid == tid)
        return thread;
    pid_t process = read_status(tid, "\nTgid:");
    pid_t origin = process == tid ? read_status(tid, "\nPPid:") : process;
    const struct thread *creator = &threads[origin % THREAD_LIMIT];
    cpu_set_t mask = origin && creator->tid == origin ? creator->inherited : node;
    *thread = (struct thread){tid, mask, mask};
    return thread;
}

static long set_mask(pid_t tid, cpu_set_t mask) {
    cpu_set_t folded = {0};
    CPU_AND(&mask, &mask, &node);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &mask))
            CPU_SET(real[cpu % real_count], &folded);
    if (sched_setaffinity(tid, sizeof folded, &folded))
        return -errno;
    find(tid)->mask = mask;
    return 0;
}

static long answer(const struct seccomp_notif *call) {
    pid_t caller = (pid_t)call->pid, tid = (pid_t)call->data.args[0] ?: caller;
    size_t size = (unsigned)call->data.args[1], needed = CPU_ALLOC_SIZE(CPU_COUNT(&node));
    cpu_set_t mask = {0};
    struct iovec ours = {&mask, size < needed ? size : needed},
                 theirs = {(void *)call->data.args[2], ours.iov_len};
    if (call->data.nr == SYS_sched_setaffinity)
        return process_vm_readv(caller, &ours, 1, &theirs, 1, 0) < 0 ? -errno : set_mask(tid, mask);
    if (size < needed || size % sizeof(long))
        return -EINVAL;
    if (sched_getaffinity(tid, sizeof mask, &mask))
        return -errno;
    mask = find(tid)->mask;
    return process_vm_writev(caller, &ours, 1, &theirs, 1, 0) < 0 ? -errno : (long)needed;
}

/* Returns when no process has the filter any more. */
static void supervise(int listener) {
    struct pollfd ready = {listener, POLLIN, 0};
    while (poll(&ready, 1, -1) < 0 || (ready.revents & POLLIN)) {
        struct seccomp_notif call = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call))
            continue;
        struct seccomp_notif_resp response = {.id = call.id};
        if (call.data.nr == SYS_sched_getaffinity || call.data.nr == SYS_sched_setaffinity) {
            long result = answer(&call);
            response.val = result < 0 ? 0 : result;
            response.error = result < 0 ? (int)result : 0;
        } else {
            find(read_status((pid_t)call.pid, "\nTgid:"))->inherited = find((pid_t)call.pid)->mask;
            response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        }
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
    }
}

/* The supervisor is a grandchild, so that the command does not find it among its children. It is
 * told the listener's number over the socket, and answers once it has a copy. */
static void start_supervisor(int socket) {
    pid_t command = getpid();
    if (fork()) {
        wait(NULL);
        return;
    }
    int number;
    if (fork() || read(socket, &number, sizeof number) <= 0)
        _exit(0);
    int listener = (int)syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, command, 0), number, 0);
    if (write(socket, &listener, sizeof listener) < 0 || dup2(listener, 0) < 0)
        _exit(1);
    closefrom(1);
    supervise(0);
    _exit(0);
}

static int install_filter(void) {
#define HAND_OVER(name)                                                                            \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1),                                         \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        HAND_OVER(sched_getaffinity),
        HAND_OVER(sched_setaffinity),
        HAND_OVER(clone),
        HAND_OVER(clone3),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                        &(struct sock_fprog){sizeof code / sizeof *code, code});
}

int main(int argc, char **argv) {
    cpu_set_t own;
    int sockets[2], copy = -1;
    if (argc < 3 || sched_getaffinity(0, sizeof own, &own) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
        errx(2, "usage: large-node CPUS COMMAND...");
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (cpu < strtol(argv[1], NULL, 10))
            CPU_SET(cpu, &node);
        if (CPU_ISSET(cpu, &own))
            real[real_count++] = cpu;
    }
    start_supervisor(sockets[0]);
    int listener = install_filter();
    if (write(sockets[1], &listener, sizeof listener) < 0 ||
        read(sockets[1], &copy, sizeof copy) < 0 || copy < 0)
        errx(1, "cannot hand the affinity calls to a supervisor; that takes root and Linux 5.8");
    execvp(argv[2], argv + 2);
    err(127, "%s", argv[2]);
}
