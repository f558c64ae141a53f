#include "shim/ctl/measure/keeper.h"

#include "plan/base/clock.h"
#include "shim/ctl/common/cli.h"
#include "shim/ctl/measure/trial.h"
#include "shim/ctl/process/processes.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long a server may take to end by itself, before it is killed. */
#define GRACE (5000 * NS_PER_MS)
#define POLL (20 * NS_PER_MS)

static void signal_descendants(int number) {
    struct processes all = processes_list_with_zombies();
    for (size_t i = 0; i < all.count; i++)
        if (processes_descends(&all, all.entries[i].pid, getpid()))
            kill(all.entries[i].pid, number);
    free(all.entries);
}

/* Collects the children that have ended, and says whether any are left. */
static bool reap(pid_t server, int *server_status) {
    int status;
    pid_t ended;
    while ((ended = waitpid(-1, &status, WNOHANG)) > 0)
        *server_status = ended == server ? status : *server_status;
    return !ended;
}

/* Runs the server until it fails or a signal tells us to stop, and then ends all its processes. As
 * a subreaper, we also find those that have left their parent or their session. */
static _Noreturn void keep(const char *command, void (*prepare)(void), int output, pid_t parent) {
    setpgid(0, 0); /* so that a signal for placectl's whole group spares us */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    pid_t server = getppid() == parent ? fork() : -1;
    if (!server)
        trial_become((char *[]){"/bin/sh", "-c", (char *)command, NULL}, prepare, output);
    int status = server < 0 ? W_EXITCODE(126, 0) : 0;
    while (reap(server, &status) && !status && trial_pause(&(struct trial){0}, INT64_MAX / 2, 0))
        continue;

    signal_descendants(SIGTERM);
    for (int64_t end = clock_now() + GRACE; reap(0, &status);) {
        if (clock_now() > end + 2 * GRACE) {
            cli_warn("a process of the server cannot be killed; it may belong to another user now");
            break;
        }
        if (clock_now() > end)
            signal_descendants(SIGKILL);
        trial_pause(&(struct trial){0}, POLL, 0);
    }
    _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

pid_t keeper_start(const char *command, void (*prepare)(void), int output) {
    fflush(NULL);
    pid_t parent = getpid(), keeper = fork();
    if (keeper < 0)
        cli_fail(EXIT_FAILURE, "cannot start the server: %m");
    if (!keeper)
        keep(command, prepare, output, parent);
    return keeper;
}

void keeper_stop(pid_t keeper) {
    kill(keeper, SIGTERM);
    waitpid(keeper, NULL, 0);
}

double keeper_cpu_seconds(pid_t keeper) {
    struct processes all = processes_list_with_zombies();
    int64_t ticks = 0;
    for (const struct process_entry *it = all.entries; it < all.entries + all.count; it++)
        if (it->pid == keeper || processes_descends(&all, it->pid, keeper))
            ticks += it->stat.ticks + it->stat.children_ticks;
    free(all.entries);
    return (double)ticks / (double)sysconf(_SC_CLK_TCK);
}
