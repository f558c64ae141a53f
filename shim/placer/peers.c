#include "shim/placer/peers.h"

#include "plan/base/files.h"
#include "plan/base/mem.h"
#include "plan/base/procfs.h"
#include "shim/base/kernel.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { STAT_SIZE = 2 << 20, SLOT_COUNT = 32 };

static struct {
    char *text;
    struct cpu_times times;
    int64_t at;
    uint64_t cpus_hash;
} last;

/* A computing engine binds an abstract socket whose name holds its CPUs and the lowest free slot.
 * Nothing is sent, so no engine can block another, and the kernel frees the name however its owner
 * ends. */
static struct {
    long fd; /* 0 is none */
    int slot;
    uint64_t cpus_hash;
} member;

void neighbours_open(void) {
    last.text = mem_alloc(STAT_SIZE);
    last.at = 0;
    member.fd = 0;
}

void neighbours_close(void) {
    mem_free(last.text, STAT_SIZE);
    neighbours_leave();
}

bool neighbours_read_idle(struct crowding_window *window, const struct cpuset *cpus) {
    struct cpu_times times;
    if (!last.text || files_read(AT_FDCWD, "/proc/stat", last.text, STAT_SIZE) < 0 ||
        !procfs_cpu_times(last.text, cpus, &times))
        return false;
    int64_t now = clock_now(), span = now - last.at;
    bool known = last.cpus_hash == cpuset_hash(cpus) && span < window->span * 3 / 2;
    double ticks = (double)span / 1e9 * (double)getauxval(AT_CLKTCK);
    window->idle = (double)(times.idle - last.times.idle) / ticks;
    /* The system call answers 20 less the nice value. If we are niced, that time is also ours. */
    bool outranks = KERNEL(SYS_getpriority, 0, 0) >= 20;
    window->niced = outranks ? (double)(times.niced - last.times.niced) / ticks : 0;
    last.times = times;
    last.at = now;
    last.cpus_hash = cpuset_hash(cpus);
    return known;
}

/* Calls bind or connect with a slot's name. */
static bool use_slot(long call, long fd, int slot) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct text name = text_in(address.sun_path + 1, sizeof address.sun_path - 1);
    text_add(&name, "libplace/team/%llx/%d", (unsigned long long)member.cpus_hash, slot);
    return !KERNEL(call, fd, &address, offsetof(struct sockaddr_un, sun_path) + 1 + name.length);
}

static void take_slot(uint64_t cpus_hash) {
    long fd = KERNEL(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC);
    if (fd < 0)
        return;
    KERNEL(SYS_shutdown, fd, SHUT_RD);
    member.fd = fd;
    member.cpus_hash = cpus_hash;
    for (member.slot = 0; member.slot < SLOT_COUNT; member.slot++)
        if (use_slot(SYS_bind, fd, member.slot))
            return;
}

void neighbours_join(struct crowding_window *window, const struct cpuset *cpus) {
    if (member.cpus_hash != cpuset_hash(cpus))
        neighbours_leave();
    if (!member.fd)
        take_slot(cpuset_hash(cpus));
    long probe = member.fd ? KERNEL(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC) : -1;
    if (probe < 0)
        return;
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        bool taken = slot != member.slot && use_slot(SYS_connect, probe, slot);
        window->engines += taken;
        window->rank += taken && slot < member.slot;
    }
    KERNEL(SYS_close, probe);
}

void neighbours_leave(void) {
    if (member.fd)
        KERNEL(SYS_close, member.fd);
    member.fd = 0;
}
