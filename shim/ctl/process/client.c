#include "shim/ctl/process/client.h"

#include "shim/base/protocol.h"
#include "shim/ctl/common/cli.h"
#include "shim/ctl/process/processes.h"
#include "shim/ctl/process/tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PATIENCE_S = 5, ANSWER_LIMIT = 64 << 20 };

static char fault[400];
static struct {
    pid_t pid;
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
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (entered && setns(own, CLONE_NEWNET))
        cli_fail(EXIT_FAILURE, "cannot leave the network namespace of process %d: %m", pid);
    if (own >= 0)
        close(own);
    if (theirs >= 0)
        close(theirs);
    free(path);
    return fd;
}

/* Any process can take any abstract name, so the kernel is asked who is listening. */
static bool connect_to(int fd, const struct task *main) {
    struct timeval patience = {.tv_sec = PATIENCE_S};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    /* One that may not be inspected, or whose main thread has ended, is assumed to be in our pid
     * namespace. */
    int64_t pid_namespace = tasks_namespace(main->tid, "pid");
    struct sockaddr_un address;
    socklen_t size = protocol_address(
        &address, (uint64_t)(pid_namespace < 0 ? tasks_namespace(0, "pid") : pid_namespace),
        main->inner_tid);
    if (connect(fd, (struct sockaddr *)&address, size)) {
        refused.pid = main->tid;
        refused.error = errno;
        return false;
    }
    struct ucred peer = {0};
    size = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) || peer.pid != main->tid)
        return fail("the control address of process %d is held by process %d", main->tid, peer.pid);
    return true;
}

static char *read_answer(int fd, pid_t pid) {
    char *answer = cli_alloc(ANSWER_LIMIT);
    size_t length = 0;
    for (ssize_t got = 1; (got > 0 || (got < 0 && errno == EINTR)) && length < ANSWER_LIMIT - 1;) {
        got = read(fd, answer + length, ANSWER_LIMIT - 1 - length);
        length += got > 0 ? (size_t)got : 0;
    }
    if (text_starts(answer, "error\t")) {
        answer[strcspn(answer, "\n")] = '\0';
        fail("process %d refused: %s", pid, cli_safe(answer + strlen("error\t")));
    } else if (length < 5 || strcmp(answer + length - 5, "\nend\n") != 0) {
        fail("process %d did not answer; is it stopped, or ending?", pid);
    } else {
        return answer;
    }
    free(answer);
    return NULL;
}

char *client_ask(pid_t pid, const char *request) {
    struct task main;
    refused.pid = 0;
    if (!tasks_read(&main, pid, pid))
        return fail("no process %d", pid);
    if (main.process != pid)
        return fail("%d is a thread of process %d", pid, main.process);
    if (geteuid() && main.user != geteuid())
        return fail("process %d belongs to another user; use sudo", pid);
    int fd = make_socket(pid);
    if (fd < 0)
        return fail("cannot make a socket: %s", strerror(errno));
    char *answer = NULL, *line = cli_format("%s\n", request);
    if (connect_to(fd, &main)) {
        send(fd, line, strlen(line), MSG_NOSIGNAL);
        answer = read_answer(fd, pid);
    }
    free(line);
    close(fd);
    return answer;
}
