#include "shim/ctl/measure/trial.h"

#include "plan/base/clock.h"
#include "shim/ctl/common/cli.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OUTPUT_LIMIT = 16 << 20, TAIL_LINES = 12, GRACE_S = 2 };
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

_Noreturn void trial_become(char **command, void (*prepare)(void), int output) {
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

bool trial_pause(struct trial *trial, int64_t span, int64_t deadline) {
    int64_t left = deadline ? deadline - clock_now() : INT64_MAX, wait = MAX(0, MIN(span, left));
    int number =
        sigtimedwait(&awaited, NULL, &(struct timespec){wait / 1000000000, wait % 1000000000});
    trial->signal = number > 0 && number != SIGCHLD ? number : 0;
    trial->timed_out = left <= 0;
    return !trial->signal && !trial->timed_out;
}

static int await_child(pid_t child, struct trial_options options, struct trial *trial) {
    int status = 0;
    while (!waitpid(child, &status, WNOHANG)) {
        if (options.watch)
            options.watch(child);
        if (!trial_pause(trial, options.watch ? WATCH_PERIOD : INT64_MAX / 2, options.deadline)) {
            end_child(child);
            return 0;
        }
    }
    return status;
}

int trial_open_output(void) {
    int output = memfd_create("output", MFD_CLOEXEC);
    if (output < 0 || fcntl(output, F_SETFL, O_APPEND))
        cli_fail(EXIT_FAILURE, "cannot make a file for a command's output: %m");
    return output;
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

void trial_show_output(int output) {
    char *whole = read_output(output), *rest = text_trim(whole), *at = rest + strlen(rest);
    for (int lines = 0; at > rest && (at[-1] != '\n' || ++lines < TAIL_LINES);)
        at--;
    for (const char *line; *rest && (line = text_split(&at, '\n'));)
        fprintf(stderr, "  %s\n", cli_safe(line));
    free(whole);
}

const char *trial_describe_status(int status) {
    return WIFSIGNALED(status) ? cli_format("failed: killed by signal %d", WTERMSIG(status))
                               : cli_format("failed with exit status %d", WEXITSTATUS(status));
}

/* A server that answers with errors can look very fast. */
static void demand_success(const char *program, int status, struct load_report load, int output) {
    if (!status && (!load.tool || (load.requests > 0 && load.failed <= 0)))
        return;
    trial_show_output(output);
    if (status)
        cli_fail(EXIT_FAILURE, "%s %s", cli_safe(program), trial_describe_status(status));
    if (load.failed > 0)
        cli_fail(EXIT_FAILURE, "%s reports %.0f failed request%s%s", load.tool, load.failed,
                 text_plural((int64_t)load.failed), load.hint);
    cli_fail(EXIT_FAILURE, "%s got no answer in the time that it ran; let it run longer",
             load.tool);
}

struct trial trial_run(char **command, struct trial_options options) {
    int output = trial_open_output();
    fflush(NULL);
    int64_t start = clock_now();
    if (options.limit && (!options.deadline || options.limit < options.deadline - start))
        options.deadline = start + options.limit;
    pid_t child = fork();
    if (child < 0)
        cli_fail(EXIT_FAILURE, "cannot start %s: %m", cli_safe(command[0]));
    if (!child)
        trial_become(command, options.prepare, output);
    setpgid(child, child);
    struct trial trial = {0};
    int status = await_child(child, options, &trial);
    trial.seconds = (double)(clock_now() - start) / 1e9;
    trial.output = read_output(output);
    trial.load = load_report_read(trial.output);
    if (!options.may_fail && !trial.signal && !trial.timed_out)
        demand_success(command[0], status, trial.load, output);
    close(output);
    return trial;
}
