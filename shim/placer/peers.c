#include "shim/placer/peers.h"

#include "shim/base/kernel.h"

#include <sys/socket.h>
#include <sys/un.h>

enum { SLOT_COUNT = 32 };

/* Calls bind or connect with a slot's name. */
static bool use_slot(const struct peers *peers, long call, long fd, int slot) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct text name = text_in(address.sun_path + 1, sizeof address.sun_path - 1);
    text_add(&name, "libplace/team/%llx/%d", (unsigned long long)peers->cpus_hash, slot);
    return !KERNEL(call, fd, &address, offsetof(struct sockaddr_un, sun_path) + 1 + name.length);
}

static void take_slot(struct peers *peers, uint64_t cpus_hash) {
    long fd = KERNEL(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC);
    if (fd < 0)
        return;
    KERNEL(SYS_shutdown, fd, SHUT_RD);
    *peers = (struct peers){fd, 0, cpus_hash};
    while (peers->slot < SLOT_COUNT && !use_slot(peers, SYS_bind, fd, peers->slot))
        peers->slot++;
}

void peers_join(struct peers *peers, const struct cpuset *cpus, struct crowding_window *window) {
    if (peers->cpus_hash != cpuset_hash(cpus))
        peers_leave(peers);
    if (!peers->fd)
        take_slot(peers, cpuset_hash(cpus));
    long probe = peers->fd ? KERNEL(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC) : -1;
    if (probe < 0)
        return;
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        bool taken = slot != peers->slot && use_slot(peers, SYS_connect, probe, slot);
        window->engines += taken;
        window->rank += taken && slot < peers->slot;
    }
    KERNEL(SYS_close, probe);
}

void peers_leave(struct peers *peers) {
    if (peers->fd)
        KERNEL(SYS_close, peers->fd);
    peers->fd = 0;
}
