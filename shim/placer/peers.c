#include "shim/placer/peers.h"

#include "shim/base/kernel.h"

#include <sys/socket.h>
#include <sys/un.h>

static long open_socket(void) {
    long fd = KERNEL(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC);
    if (fd >= 0)
        KERNEL(SYS_shutdown, fd, SHUT_RD);
    return fd;
}

/* Calls bind or connect. 0 or -errno. */
static long use_name(long call, long fd, uint64_t hash, int slot) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct text name = text_in(address.sun_path + 1, sizeof address.sun_path - 1);
    text_add(&name, "libplace/team/%llx/%d", (unsigned long long)hash, slot);
    return KERNEL(call, fd, &address, offsetof(struct sockaddr_un, sun_path) + 1 + name.length);
}

static void take_slot(struct peers *peers, uint64_t hash) {
    long fd = open_socket();
    if (fd < 0)
        return;
    peers->fd = fd;
    peers->hash = hash;
    if (peers->slot < SIBLING_LIMIT && !use_name(SYS_bind, fd, hash, peers->slot))
        return;
    peers->slot = 0;
    while (peers->slot < SIBLING_LIMIT && use_name(SYS_bind, fd, hash, peers->slot))
        peers->slot++;
}

void peers_join(struct peers *peers, const struct cpuset *cpus, bool resizes,
                struct crowding_window *window) {
    uint64_t hash = cpuset_hash(cpus) + !resizes;
    if (peers->hash != hash)
        peers_leave(peers);
    if (!peers->fd)
        take_slot(peers, hash);
    long fd = peers->fd ? open_socket() : -1;
    if (fd < 0)
        return;
    for (int slot = 0; slot < SIBLING_LIMIT; slot++) {
        bool taken = slot != peers->slot && !use_name(SYS_connect, fd, peers->hash, slot);
        window->engines += taken;
        window->rank += taken && slot < peers->slot;
    }
    KERNEL(SYS_close, fd);
    peers->cpus = cpuset_count(cpus);
    peers->others = window->engines - 1;
}

void peers_leave(struct peers *peers) {
    if (peers->fd)
        KERNEL(SYS_close, peers->fd);
    peers->fd = 0;
}
