#include "shim/core/control.h"

#include "plan/base/clock.h"
#include "plan/base/files.h"
#include "plan/base/mem.h"
#include "shim/base/kernel.h"
#include "shim/base/log.h"
#include "shim/base/protocol.h"
#include "shim/core/requests.h"
#include "shim/core/state.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>

enum { CLIENT_LIMIT = 8, REQUEST_LIMIT = PROTOCOL_REQUEST_LIMIT };
#define CLIENT_TIMEOUT (5000 * NS_PER_MS)
#define OTHER_USER "it belongs to another user"

/* Sockets are used through bare system calls: a sanitizer tracks descriptors by number, and would
 * take ours for the program's. */
static struct client {
    long fd; /* 0 is none */
    /* A stranger has yet to show the key. */
    enum standing { STANDING_STRANGER, STANDING_ADMITTED, STANDING_IN_TRIAL } standing;
    int64_t since;
    size_t received, sent;
    char *request;
    struct text answer;
} clients[CLIENT_LIMIT];

static long listener;

/* What the library needs in a user namespace. */
static struct {
    int64_t overflow_uid; /* how every unmapped user appears; -1 in the first namespace */
    char name[64];        /* empty if there is no key */
    void *page;
} key;

static void clear_exchange(struct client *client) {
    mem_free(client->request, REQUEST_LIMIT);
    mem_free(client->answer.data, client->answer.size);
    *client =
        (struct client){.fd = client->fd, .standing = client->standing, .since = client->since};
}

static void drop(struct client *client) {
    if (client->standing == STANDING_IN_TRIAL)
        requests_end_trial();
    if (client->fd)
        KERNEL(SYS_close, client->fd);
    clear_exchange(client);
    *client = (struct client){0};
}

/* Just after a boot the kernel has only numbers that are too weak for a cipher. They do against
 * guesses that take a connection each. */
static bool add_random(struct text *text) {
    enum { RANDOM_INSECURE = 4 }; /* Linux 5.6 */
    unsigned long long number;
    if (KERNEL(SYS_getrandom, &number, sizeof number, GRND_NONBLOCK) < 0 &&
        KERNEL(SYS_getrandom, &number, sizeof number, RANDOM_INSECURE) < 0)
        return false;
    text_add(text, "%llx", number);
    return true;
}

static void make_key(void) {
    struct stat users;
    char number[16];
    key = (__typeof__(key)){.overflow_uid = -1};
    if (stat("/proc/thread-self/ns/user", &users) || users.st_ino == PROTOCOL_FIRST_USER_NAMESPACE)
        return;
    bool known = files_read(AT_FDCWD, "/proc/sys/kernel/overflowuid", number, sizeof number) > 0;
    key.overflow_uid = known ? text_number(text_trim(number)) : 65534;
    struct text name = TEXT(key.name);
    text_add(&name, PROTOCOL_KEY_PREFIX);
    long fd = add_random(&name) ? KERNEL(SYS_memfd_create, key.name, MFD_CLOEXEC) : -1;
    void *page = fd < 0 ? MAP_FAILED : mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, (int)fd, 0);
    if (fd >= 0)
        KERNEL(SYS_close, fd);
    if (page == MAP_FAILED)
        *key.name = '\0';
    else
        madvise(key.page = page, 1, MADV_DONTFORK);
}

static long bind_listener(void) {
    struct stat pid_namespace = {0};
    struct sockaddr_un address;
    stat("/proc/thread-self/ns/pid", &pid_namespace);
    socklen_t size = protocol_address(&address, pid_namespace.st_ino, state.pid);
    long result = KERNEL(SYS_bind, listener, &address, size);
    struct text suffix = text_in((char *)&address + size, sizeof address - size);
    text_add(&suffix, "/");
    return result == -EADDRINUSE && add_random(&suffix)
               ? KERNEL(SYS_bind, listener, &address, size + suffix.length)
               : result;
}

void control_open(void) {
    memset(clients, 0, sizeof clients);
    make_key();
    long result = listener =
        KERNEL(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (result >= 0 && !(result = bind_listener()))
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
    if (key.page)
        munmap(key.page, 1);
    listener = -1;
    key.page = NULL;
}

static bool refuse(const struct client *client, const char *cause) {
    char buffer[100];
    struct text line = TEXT(buffer);
    text_add(&line, "error\t%s\nend\n", cause);
    KERNEL(SYS_sendto, client->fd, buffer, line.length, MSG_NOSIGNAL);
    return false;
}

static bool is_dropped_before(const struct client *a, const struct client *b) {
    return a->standing != b->standing ? a->standing < b->standing : a->since < b->since;
}

/* With too many clients, the oldest of the lowest standing makes room, but never for a lower. */
static void admit(int64_t now) {
    long fd = KERNEL(SYS_accept4, listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        if (fd != -EAGAIN)
            kernel_nap(5 * NS_PER_MS); /* the listener stays readable, and we must not spin */
        return;
    }
    struct ucred peer = {.uid = (uid_t)-1};
    KERNEL(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    bool known = peer.uid != key.overflow_uid;
    struct client client = {.fd = fd, .since = now}, *loser = &client;
    client.standing = known ? STANDING_ADMITTED : STANDING_STRANGER;
    if (known && peer.uid && peer.uid != (uid_t)KERNEL(SYS_geteuid)) {
        refuse(&client, OTHER_USER);
        drop(&client);
        return;
    }
    for (int i = 0; i < CLIENT_LIMIT; i++)
        loser = is_dropped_before(&clients[i], loser) ? &clients[i] : loser;
    drop(loser);
    *loser = client;
}

static struct client *find_trial(void) {
    for (int i = 0; i < CLIENT_LIMIT; i++)
        if (clients[i].standing == STANDING_IN_TRIAL)
            return &clients[i];
    return NULL;
}

/* Each of these says whether the client is still to be served. A stranger has one guess at the key
 * for each connection. */
static bool answer(struct client *client, struct sweep *sweep, char *request) {
    if (text_starts(request, PROTOCOL_KEY_PREFIX) &&
        !strcmp(text_split(&request, '\t'), key.name) && client->standing == STANDING_STRANGER)
        client->standing = STANDING_ADMITTED;
    if (client->standing == STANDING_STRANGER || !request)
        return refuse(client, OTHER_USER);
    struct client *trial = find_trial();
    bool begins = !strcmp(request, "trial");
    if (begins && trial)
        return refuse(client, "another placectl is measuring it");
    if (begins)
        client->standing = STANDING_IN_TRIAL;
    else if (trial && trial != client && !requests_only_reads(request))
        drop(trial);
    client->answer = requests_answer(sweep, request);
    return client->answer.data;
}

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
    return answer(client, sweep, text_trim(client->request));
}

static bool send_answer(struct client *client) {
    long sent = KERNEL(SYS_sendto, client->fd, client->answer.data + client->sent,
                       client->answer.length - client->sent, MSG_NOSIGNAL);
    if (sent < 0)
        return sent == -EAGAIN;
    client->sent += (size_t)sent;
    if (client->sent < client->answer.length)
        return true;
    clear_exchange(client);
    return client->standing == STANDING_IN_TRIAL;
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
        struct client *client = &clients[i];
        short events = fds[2 + i].revents;
        bool may_idle =
            client->standing == STANDING_IN_TRIAL || now - client->since <= CLIENT_TIMEOUT;
        if (client->fd && !(events ? !(events & POLLHUP) && serve(client, sweep) : may_idle))
            drop(client);
    }
    if (fds[1].revents)
        admit(clock_now());
}
