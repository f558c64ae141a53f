#include "shim/preload/control.h"

#include "plan/base/clock.h"
#include "plan/base/files.h"
#include "plan/base/mem.h"
#include "shim/base/kernel.h"
#include "shim/base/log.h"
#include "shim/base/protocol.h"
#include "shim/preload/requests.h"
#include "shim/preload/state.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

enum { CLIENT_LIMIT = 8, REQUEST_LIMIT = PROTOCOL_REQUEST_LIMIT };
#define CLIENT_TIMEOUT (5000 * NS_PER_MS)

/* Sockets are used through bare system calls: a sanitizer tracks descriptors by number, and would
 * take ours for the program's. */
static struct client {
    long fd; /* 0 is none */
    int64_t since;
    size_t received, sent;
    char *request;
    struct text answer;
} clients[CLIENT_LIMIT];

static long listener;

static void drop(struct client *client) {
    if (client->fd)
        KERNEL(SYS_close, client->fd);
    mem_free(client->request, REQUEST_LIMIT);
    mem_free(client->answer.data, client->answer.size);
    *client = (struct client){0};
}

void control_open(void) {
    struct stat pid_namespace = {0};
    struct sockaddr_un address;
    memset(clients, 0, sizeof clients);
    stat("/proc/thread-self/ns/pid", &pid_namespace);
    socklen_t size = protocol_address(&address, pid_namespace.st_ino, state.pid);
    long result = listener =
        KERNEL(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (result >= 0 && !(result = KERNEL(SYS_bind, listener, &address, size)))
        result = KERNEL(SYS_listen, listener, 64);
    if (result >= 0)
        return;
    control_close();
    log_warn_once("cannot listen for placectl (%s); placement goes on", files_error((int)result));
}

void control_close(void) {
    for (int i = 0; i < CLIENT_LIMIT; i++)
        drop(&clients[i]);
    if (listener >= 0)
        KERNEL(SYS_close, listener);
    listener = -1;
}

static bool is_admitted(long fd) {
    struct ucred peer = {.uid = (uid_t)-1};
    socklen_t size = sizeof peer;
    return !KERNEL(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) &&
           (peer.uid == 0 || peer.uid == (uid_t)KERNEL(SYS_geteuid));
}

/* If there are too many clients, the oldest is dropped. */
static void admit(int64_t now) {
    static const char refusal[] = "error\tit belongs to another user\nend\n";
    long fd = KERNEL(SYS_accept4, listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        if (fd != -EAGAIN)
            kernel_nap(5 * NS_PER_MS); /* the listener stays readable, and we must not spin */
        return;
    }
    if (!is_admitted(fd)) {
        KERNEL(SYS_sendto, fd, refusal, sizeof refusal - 1, MSG_NOSIGNAL);
        KERNEL(SYS_close, fd);
        return;
    }
    struct client *oldest = clients;
    for (int i = 1; i < CLIENT_LIMIT; i++)
        oldest = clients[i].since < oldest->since ? &clients[i] : oldest;
    drop(oldest);
    *oldest = (struct client){.fd = fd, .since = now};
}

/* Each of these says whether the client is still to be served. */
static bool receive(struct client *client, struct sweep *sweep) {
    if (!client->request && !(client->request = mem_alloc(REQUEST_LIMIT)))
        return false;
    long got = KERNEL(SYS_read, client->fd, client->request + client->received,
                      REQUEST_LIMIT - 1 - client->received);
    if (got <= 0)
        return got == -EAGAIN;
    client->received += (size_t)got;
    if (!memchr(client->request, '\n', client->received) && client->received < REQUEST_LIMIT - 1)
        return true;
    client->answer = requests_answer(sweep, text_trim(client->request));
    return client->answer.data;
}

static bool send_answer(struct client *client) {
    long sent = KERNEL(SYS_sendto, client->fd, client->answer.data + client->sent,
                       client->answer.length - client->sent, MSG_NOSIGNAL);
    if (sent < 0)
        return sent == -EAGAIN;
    client->sent += (size_t)sent;
    return client->sent < client->answer.length;
}

static bool serve(struct client *client, struct sweep *sweep) {
    if (!client->answer.data && !receive(client, sweep))
        return false;
    return !client->answer.data || send_answer(client);
}

void control_wait(struct sweep *sweep, int wake, int64_t until) {
    struct pollfd fds[2 + CLIENT_LIMIT] = {{.fd = wake, .events = POLLIN},
                                           {.fd = (int)listener, .events = POLLIN}};
    for (int i = 0; i < CLIENT_LIMIT; i++)
        fds[2 + i] = (struct pollfd){.fd = clients[i].fd ? (int)clients[i].fd : -1,
                                     .events = clients[i].answer.data ? POLLOUT : POLLIN};
    int64_t now = clock_now(), left = until > now ? until - now : 0;
    struct timespec timeout = {left / 1000000000, left % 1000000000};
    long ready = KERNEL(SYS_ppoll, fds, COUNT_OF(fds), &timeout);
    if (ready < 0 && ready != -EINTR)
        kernel_nap(5 * NS_PER_MS);
    if (fds[0].revents) {
        char signal[128];
        KERNEL(SYS_read, wake, signal, sizeof signal);
    }
    for (int i = 0; i < CLIENT_LIMIT; i++) {
        /* A client that has hung up has reported a failure, so its request must not take effect. */
        short events = fds[2 + i].revents;
        bool keep = events ? !(events & POLLHUP) && serve(&clients[i], sweep)
                           : now - clients[i].since <= CLIENT_TIMEOUT;
        if (clients[i].fd && !keep)
            drop(&clients[i]);
    }
    if (fds[1].revents)
        admit(clock_now());
}
