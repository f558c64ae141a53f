#include "shim/placer/other_engines.h"

#include "shim/base/kernel.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Claims must leave descriptors for the sweep, under the usual limit of 1,024. */
enum { SLOT_COUNT = 32, CLAIM_FD_LIMIT = 512 };

static long open_socket(void) {
    long fd = KERNEL(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC);
    if (fd >= 0)
        KERNEL(SYS_shutdown, fd, SHUT_RD);
    return fd;
}

/* Calls bind or connect. 0 or -errno. */
static long use_name(long call, long fd, const char *kind, uint64_t group, int number) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct text name = text_in(address.sun_path + 1, sizeof address.sun_path - 1);
    text_add(&name, "libplace/%s/%llx/%d", kind, (unsigned long long)group, number);
    return KERNEL(call, fd, &address, offsetof(struct sockaddr_un, sun_path) + 1 + name.length);
}

static void take_slot(struct peers *peers, uint64_t cpus_hash) {
    long fd = open_socket();
    if (fd < 0)
        return;
    *peers = (struct peers){fd, 0, cpus_hash};
    while (peers->slot < SLOT_COUNT && use_name(SYS_bind, fd, "team", cpus_hash, peers->slot))
        peers->slot++;
}

void peers_join(struct peers *peers, const struct cpuset *cpus, struct crowding_window *window) {
    if (peers->cpus_hash != cpuset_hash(cpus))
        peers_leave(peers);
    if (!peers->fd)
        take_slot(peers, cpuset_hash(cpus));
    long fd = peers->fd ? open_socket() : -1;
    if (fd < 0)
        return;
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        bool taken =
            slot != peers->slot && !use_name(SYS_connect, fd, "team", peers->cpus_hash, slot);
        window->engines += taken;
        window->rank += taken && slot < peers->slot;
    }
    KERNEL(SYS_close, fd);
}

void peers_leave(struct peers *peers) {
    if (peers->fd)
        KERNEL(SYS_close, peers->fd);
    peers->fd = 0;
}

void claims_find_theirs(struct claims *claims, const struct cpuset *cores) {
    cpuset_clear(&claims->theirs);
    long fd = cpuset_within(cores, &claims->ours) ? -1 : open_socket();
    if (fd < 0)
        return;
    cpuset_each (core, cores)
        if (!cpuset_has(&claims->ours, core) && !use_name(SYS_connect, fd, "core", 0, core))
            cpuset_add(&claims->theirs, core);
    KERNEL(SYS_close, fd);
}

static void claim(struct claims *claims, int core) {
    long fd = open_socket();
    long error = fd < 0 || fd > CLAIM_FD_LIMIT ? -EMFILE : use_name(SYS_bind, fd, "core", 0, core);
    if (!error) {
        cpuset_add(&claims->ours, core);
        claims->fds[core] = (uint16_t)fd;
    } else if (fd >= 0) {
        KERNEL(SYS_close, fd);
    }
    if (error == -EADDRINUSE)
        cpuset_add(&claims->theirs, core);
}

void claims_hold(struct claims *claims, const struct cpuset *cores) {
    cpuset_each (core, &claims->ours) {
        if (!cpuset_has(cores, core)) {
            KERNEL(SYS_close, claims->fds[core]);
            cpuset_remove(&claims->ours, core);
        }
    }
    cpuset_each (core, cores)
        if (!cpuset_has(&claims->ours, core) && !cpuset_has(&claims->theirs, core))
            claim(claims, core);
}
