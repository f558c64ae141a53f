#include "shim/ctl/measure/trial.h"

#include "plan/base/clock.h"
#include "shim/ctl/common/cli.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OUTPUT_LIMIT = 16 << 20, TAIL_LINES = 5, GRACE_S = 2 };
#define WATCH_PERIOD (100 * NS_PER_MS)

static sigset_t awaited, original;

void trial_catch_signals(void) {
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        sigaddset(&awaited, endings[i]);
    /* Under nohup a hangup stays ignored. */
    struct sigaction hangup;
    if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler == SIG_IGN)
        sigdelset(&awaited, SIGHUP);
    sigprocmask(SIG_BLOCK, &awaited, &original);
}

/* In a group of its own, so that whatever it started can be ended with it. */
static _Noreturn void become(char **command, void (*prepare)(void), int output) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    sigprocmask(SIG_SETMASK, &original, NULL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    if (prepare)
        prepare();
    execvp(command[0], command);
    fprintf(stderr, "cannot run %s: %m\n", command[0]);
    _exit(127);
}

static void end_child(pid_t child) {
    sigset_t only_child;
    sigemptyset(&only_child);
    sigaddset(&only_child, SIGCHLD);
    kill(-child, SIGTERM);
    sigtimedwait(&only_child, NULL, &(struct timespec){.tv_sec = GRACE_S});
    kill(-child, SIGKILL);
    waitpid(child, NULL, 0);
}

static int await_child(pid_t child, struct trial_options options, struct trial *trial) {
    int status = 0;
    while (!waitpid(child, &status, WNOHANG)) {
        int64_t left = options.deadline ? options.deadline - clock_now() : INT64_MAX / 2;
        int64_t wait = options.watch && left > WATCH_PERIOD ? WATCH_PERIOD : left > 0 ? left : 0;
        int number =
            sigtimedwait(&awaited, NULL, &(struct timespec){wait / 1000000000, wait % 1000000000});
        trial->signal = number > 0 && number != SIGCHLD ? number : 0;
        trial->timed_out = left <= 0;
        if (trial->signal || trial->timed_out) {
            end_child(child);
            return 0;
        }
        if (options.watch && number < 0)
            options.watch(child);
    }
    return status;
}

/* The end of the output, where the totals are. */
static char *read_output(int fd) {
    off_t size = lseek(fd, 0, SEEK_END), from = size > OUTPUT_LIMIT ? size - OUTPUT_LIMIT : 0;
    char *output = cli_alloc((size_t)(size - from) + 1);
    for (ssize_t at = pread(fd, output, (size_t)(size - from), from); at-- > 0;)
        if (!output[at] || output[at] == '\r')
            output[at] = '\n';
    return output;
}

static _Noreturn void fail(char **command, int status, char *output) {
    char *rest = text_trim(output), *at = rest + strlen(rest);
    for (int lines = 0; at > rest && (at[-1] != '\n' || ++lines < TAIL_LINES);)
        at--;
    for (const char *line; *rest && (line = text_split(&at, '\n'));)
        fprintf(stderr, "  %s\n", cli_safe(line));
    if (WIFSIGNALED(status))
        cli_fail(EXIT_FAILURE, "%s failed: killed by signal %d", cli_safe(command[0]),
                 WTERMSIG(status));
    cli_fail(EXIT_FAILURE, "%s failed with exit status %d", cli_safe(command[0]),
             WEXITSTATUS(status));
}

/* The output goes to a file: reading a pipe would wake us, on the CPUs that are being measured. */
struct trial trial_run(char **command, struct trial_options options) {
    int output = memfd_create("output", MFD_CLOEXEC);
    fflush(NULL);
    int64_t start = clock_now();
    pid_t child = output < 0 || fcntl(output, F_SETFL, O_APPEND) ? -1 : fork();
    if (child < 0)
        cli_fail(EXIT_FAILURE, "cannot start %s: %m", cli_safe(command[0]));
    if (!child)
        become(command, options.prepare, output);
    setpgid(child, child);
    struct trial trial = {0};
    int status = await_child(child, options, &trial);
    trial.seconds = (double)(clock_now() - start) / 1e9;
    trial.output = read_output(output);
    close(output);
    if (status)
        fail(command, status, trial.output);
    return trial;
}
