#include "shim/ctl/process/client.h"

#include "plan/base/clock.h"
#include "shim/base/protocol.h"
#include "shim/ctl/common/cli.h"
#include "shim/ctl/process/processes.h"
#include "shim/ctl/process/tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { ANSWER_LIMIT = 128 << 10, STATUS_LIMIT = 64 << 20 };
#define PATIENCE (5000 * NS_PER_MS)
#define LEAST_PATIENCE (250 * NS_PER_MS)

/* The connections that began with "trial", which stay open until placectl ends. */
static struct open_trial {
    pid_t pid;
    int fd;
} * trials;
static size_t trial_count;

static const struct open_trial *find_trial(pid_t pid) {
    for (size_t i = 0; i < trial_count; i++)
        if (trials[i].pid == pid)
            return &trials[i];
    return NULL;
}

static struct {
    pid_t pid;
    int64_t until;
} awaited;

static char fault[400];
static struct {
    pid_t pid, impostor;
    int error;
} refused;

static PRINTF_LIKE(1) void *fail(const char *format, ...) {
    struct text text = TEXT(fault);
    va_list args;
    va_start(args, format);
    text_add_va(&text, format, args);
    va_end(args);
    return NULL;
}

static void explain_silence(pid_t pid) {
    const char *chosen = text_variable(processes_words(pid, "environ"), "PLACE_PROCESS");
    if (chosen && *chosen)
        fail("process %d has libplace loaded but is not listening: PLACE_PROCESS=%s does not match "
             "its program's name, or it has PLACE_SWEEP_MS=0",
             pid, cli_safe(chosen));
    else
        fail("process %d has libplace loaded but is not listening: it has no PLACE_ variable, or "
             "PLACE_SWEEP_MS=0, or is one thread and no engine yet",
             pid);
}

/* Worked out only when it is asked for, since a listing tries every process. */
const char *client_fault(void) {
    if (refused.pid && refused.error != ECONNREFUSED)
        fail("cannot reach process %d: %s", refused.pid, strerror(refused.error));
    else if (refused.pid && refused.impostor)
        fail("the control address of process %d is held by process %d", refused.pid,
             refused.impostor);
    else if (refused.pid && processes_has_libplace(refused.pid))
        explain_silence(refused.pid);
    else if (refused.pid)
        fail("process %d is not running under libplace. To find out what slows it: placectl doctor "
             "%d. To use this command, restart it with placectl run in front",
             refused.pid, refused.pid);
    return fault;
}

/* A socket belongs to the network namespace that it was made in. Entering a container's needs root.
 */
static int make_socket(pid_t pid) {
    char *path = cli_format("/proc/%d/ns/net", pid);
    bool apart = tasks_namespace(pid, "net") != tasks_namespace(0, "net");
    int own = apart ? open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC) : -1;
    int theirs = own >= 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    bool entered = theirs >= 0 && !setns(theirs, CLONE_NEWNET);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (entered && setns(own, CLONE_NEWNET))
        cli_fail(EXIT_FAILURE, "cannot leave the network namespace of process %d: %m", pid);
    if (own >= 0)
        close(own);
    if (theirs >= 0)
        close(theirs);
    free(path);
    return fd;
}

/* A connection, or -errno. Any process can take any abstract name, so the kernel is asked who
 * listens. The pid alone would not do: a socket outlives the process that first had that pid. */
static int try_address(const struct task *main, const struct sockaddr_un *address, socklen_t size) {
    struct ucred peer = {0};
    int fd = make_socket(main->tid);
    if (fd < 0)
        return -errno;
    int error = connect(fd, (const struct sockaddr *)address, size) ? -errno : 0;
    if (!error && !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) &&
        peer.pid == main->tid && (peer.uid == main->user || !peer.uid))
        return fd;
    close(fd);
    refused.impostor = peer.pid;
    return error == -EAGAIN ? error : -ECONNREFUSED;
}

/* Tries the library's own name, and then those that it may have taken in its place. */
static int try_addresses(const struct task *main, int64_t deadline) {
    /* One that may not be inspected, or whose main thread has ended, is assumed to be in our pid
     * namespace. */
    int64_t pid_namespace = tasks_namespace(main->tid, "pid");
    struct sockaddr_un address;
    socklen_t size = protocol_address(
        &address, (uint64_t)(pid_namespace < 0 ? tasks_namespace(0, "pid") : pid_namespace),
        main->inner_tid);
    int fd = try_address(main, &address, size);
    if (fd >= 0 || !processes_has_libplace(main->tid))
        return fd;
    char line[400], *start = cli_format(" @%s/", address.sun_path + 1);
    FILE *sockets = processes_open(main->tid, "net/unix");
    while (sockets && fd < 0 && clock_now() < deadline && fgets(line, sizeof line, sockets)) {
        const char *found = strstr(text_trim(line), start);
        if (!found)
            continue;
        struct text suffix = text_in((char *)&address + size, sizeof address - size);
        text_add(&suffix, "/%s", found + strlen(start));
        int other = try_address(main, &address, size + (socklen_t)suffix.length);
        fd = other == -ECONNREFUSED ? fd : other;
    }
    if (sockets)
        fclose(sockets);
    free(start);
    return fd;
}

void client_await(pid_t pid) {
    awaited.pid = pid;
    awaited.until = clock_now() + 2 * LEAST_PATIENCE;
}

static bool may_yet_listen(pid_t pid) {
    return pid == awaited.pid && clock_now() < awaited.until && processes_has_libplace(pid);
}

/* A full queue may be the library's or an impostor's, so each try starts over with all names. */
static int connect_to(const struct task *main, int64_t deadline) {
    int fd;
    while (((fd = try_addresses(main, deadline)) == -EAGAIN ||
            (fd == -ECONNREFUSED && may_yet_listen(main->tid))) &&
           clock_now() < deadline)
        usleep(2000);
    refused.pid = fd < 0 ? main->tid : 0;
    refused.error = -fd;
    return fd;
}

static bool take_key(const struct mapping *mapping, void *key) {
    const char *name = mapping->path + strlen("/memfd:");
    if (!text_starts(mapping->path, "/memfd:" PROTOCOL_KEY_PREFIX))
        return false;
    text_add(key, "%.*s\t", (int)strcspn(name, " \t"), name);
    return true;
}

static char *make_line(pid_t pid, const char *request) {
    char buffer[64];
    struct text key = TEXT(buffer);
    if (tasks_namespace(pid, "user") != PROTOCOL_FIRST_USER_NAMESPACE)
        processes_find_mapping(pid, take_key, &key);
    return cli_format("%s%s\n", buffer, request);
}

static bool is_whole(const char *answer, size_t length) {
    return length >= 5 && !strcmp(answer + length - 5, "\nend\n");
}

static char *read_answer(int fd, pid_t pid, size_t limit, int64_t deadline) {
    char *answer = cli_alloc(limit);
    size_t length = 0;
    ssize_t got = 1;
    for (int64_t left; got > 0 && !is_whole(answer, length) &&
                       (left = deadline - clock_now()) > 0 &&
                       poll(&(struct pollfd){fd, POLLIN, 0}, 1, (int)(left / NS_PER_MS)) > 0;) {
        got = read(fd, answer + length, limit - 1 - length);
        length += got > 0 ? (size_t)got : 0;
    }
    if (text_starts(answer, "error\t")) {
        answer[strcspn(answer, "\n")] = '\0';
        fail("process %d refused: %s", pid, cli_safe(answer + strlen("error\t")));
    } else if (is_whole(answer, length)) {
        return answer;
    } else if (find_trial(pid) && got <= 0) {
        fail("process %d has ended the measurement: someone else changed its settings, or it has "
             "exited or changed its user",
             pid);
    } else {
        fail("process %d did not answer; is it stopped, or ending?", pid);
    }
    free(answer);
    return NULL;
}

static char *exchange(const struct task *main, const char *request, int64_t deadline) {
    pid_t pid = main->tid;
    char *answer = NULL, *line = make_line(pid, request);
    int fd = find_trial(pid) ? find_trial(pid)->fd : connect_to(main, deadline);
    if (fd >= 0) {
        send(fd, line, strlen(line), MSG_NOSIGNAL);
        size_t limit = strcmp(request, "status") ? ANSWER_LIMIT : STATUS_LIMIT;
        answer = read_answer(fd, pid, limit, deadline);
    }
    if (answer && !strcmp(request, "trial")) {
        trials = cli_grow(trials, trial_count, sizeof *trials);
        trials[trial_count++] = (struct open_trial){pid, fd};
    }
    if (fd >= 0 && !find_trial(pid))
        close(fd);
    free(line);
    return answer;
}

static int64_t most_patience = PATIENCE;

void client_hurry(void) {
    most_patience = 2 * LEAST_PATIENCE;
}

char *client_ask(pid_t pid, const char *request) {
    /* Waiting uses patience up, and the time between requests gives it back. */
    static int64_t patience = PATIENCE, last_ended;
    struct task main;
    refused.pid = 0;
    if (!tasks_read(&main, pid, pid))
        return fail("no process %d", pid);
    if (main.process != pid)
        return fail("%d is a thread of process %d", pid, main.process);
    if (geteuid() && main.user != geteuid())
        return fail("process %d belongs to another user; use sudo", pid);
    int64_t now = clock_now();
    patience = MIN(most_patience, MAX(LEAST_PATIENCE, patience + now - last_ended));
    char *answer = exchange(&main, request, now + (find_trial(pid) ? PATIENCE : patience));
    last_ended = clock_now();
    patience -= last_ended - now;
    return answer;
}
