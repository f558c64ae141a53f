#include "plan/base/symbols.h"
#include "shim/base/log.h"
#include "shim/ctl/common/cli.h"
#include "shim/ctl/process/engine.h"
#include "shim/ctl/process/processes.h"
#include "shim/ctl/process/target.h"
#include "shim/placer/sweep.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static const char help[] =
    "Usage: placectl attach PID\n"
    "Places the threads of a running process from outside, by the PLACE_ variables as\n"
    "run reads them, until it is interrupted. Then it restores their masks. It works\n"
    "on static programs too, but cannot change the thread count.\n"
    "\n"
    "Examples:\n"
    "  placectl attach 4242\n"
    "  PLACE_HOST_CPUS=off PLACE_LOG=info placectl attach llama-server\n";

#define FIRST_PIN_AFTER (1000 * NS_PER_MS)
#define BRIEF_THREADS_TIME (20 * NS_PER_MS)

static struct placer placer;
static struct sweep sweep;

static void refuse_if_placed(const struct task *main) {
    struct engine engine;
    pid_t pid = main->tid;
    if (engine_ask(&engine, pid, "state") ||
        (processes_has_libplace(pid) && settings_present(processes_words(pid, "environ"))))
        cli_fail(EXIT_FAILURE, "process %d runs under libplace already; use placectl set", pid);
    /* Held for as long as we run, on a folder that only root and the process's user can open. */
    char *path = cli_format("/proc/%d/fd", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
        cli_fail(EXIT_FAILURE, "another placectl attach places process %d already", pid);
}

/* The CPUs that its threads have, and ours if every thread is pinned. */
static void find_allowed(struct cpuset *allowed, const struct task *main) {
    bool all_pinned = tasks_add_cpus(allowed, main->tid);
    struct cpuset own;
    if (all_pinned && cli_own_cpus(&own) && !cpuset_within(&own, allowed)) {
        cpuset_or(allowed, &own);
        cli_warn("every thread is pinned, so helpers may go to any of the CPUs %s; run placectl "
                 "under taskset to limit that",
                 cli_cpus(allowed));
    }
}

/* The kernel clips a mask to the process's cpuset. */
static void try_mask(struct cpuset *allowed, const struct task *main) {
    long error = affinity_write(main->tid, allowed);
    if (error == -EPERM)
        cli_fail(EXIT_FAILURE,
                 "may not set the CPUs of process %d: that takes its user (%u) with all of its "
                 "capabilities, or CAP_SYS_NICE; use sudo",
                 main->tid, main->user);
    if (error)
        cli_fail(EXIT_FAILURE, "cannot set the CPUs of process %d: %s", main->tid,
                 strerror((int)-error));
    affinity_read(main->tid, allowed);
    affinity_write(main->tid, &main->cpus);
}

static bool is_go_program(pid_t pid) {
    char *path = cli_format("/proc/%d/exe", pid);
    bool go =
        symbols_by_name(path, "_cgo_topofstack").size || symbols_by_name(path, "runtime.main").size;
    free(path);
    return go;
}

/* A thread that has started since the last sweep may have inherited a mask of ours. */
static void restore(void) {
    sweep_find_threads(&sweep, true);
    placer_switch(&placer, false);
    sweep_find_threads(&sweep, true);
    placer_place(&placer);
}

static void start(const struct task *main, struct settings *settings) {
    static struct cpuset allowed;
    find_allowed(&allowed, main);
    try_mask(&allowed, main);
    if (settings_fit(settings, &allowed, cli_complain))
        exit(EXIT_USAGE);
    log_start(settings);
    placer_init(&placer, &(struct placer_options){main->tid, settings, .allowed = &allowed});
    placer.assume_engine = placer.pins_are_inherited = true;
    placer.runtime_reads_masks = is_go_program(main->tid);
    placer.table.unknown_site.history.may_hold_pool = true;
    int error = sweep_open(&sweep, &placer);
    if (error || !placer.process.has_schedstat)
        cli_fail(EXIT_FAILURE, "cannot watch process %d: %s", main->tid,
                 error ? strerror(-error) : "/proc has no schedstat");
    sweep_find_threads(&sweep, true);
    atexit(restore);
}

/* The CPU time of the threads that have ended. Good only just after a sweep. */
static int64_t read_ended_time(void) {
    int64_t time = process_total_run_time(&placer.process);
    records_each (record, &placer.table.awake)
        time -= record->last.run;
    records_each (record, &placer.table.dormant)
        time -= record->last.run;
    return time;
}

/* A new thread inherits its creator's pin, and may be gone before a sweep finds it. So auto pins
 * nothing in a process that works with such threads. */
static void allow_pins_if_safe(int64_t began, int64_t ended_at_first) {
    bool has_brief_threads = read_ended_time() - ended_at_first > BRIEF_THREADS_TIME;
    placer.pins_are_inherited = has_brief_threads || clock_now() - began < FIRST_PIN_AFTER;
}

static bool has_ended(void) {
    struct task_stat main;
    return !process_stat(&placer.process, placer.process.pid, &main) ||
           (main.state == 'Z' && process_count_threads(&placer.process) <= 1);
}

/* Every signal that would end placectl, or would leave the masks unwatched by stopping it. */
static sigset_t block_endings(void) {
    static const int harmless[] = {SIGCHLD, SIGCONT, SIGURG, SIGWINCH, SIGTTIN, SIGTTOU};
    sigset_t endings;
    struct sigaction hangup;
    sigfillset(&endings);
    if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler == SIG_IGN)
        sigdelset(&endings, SIGHUP); /* under nohup */
    sigprocmask(SIG_BLOCK, &endings, NULL);
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        sigdelset(&endings, harmless[i]);
    return endings;
}

/* Returns in a child, which does the placing and is told of placectl's end, so that the masks are
 * restored after SIGKILL too. It leaves the process group and the name that a kill might go by. */
static void continue_in_child(sigset_t endings) {
    signal(SIGCHLD, SIG_DFL);
    pid_t parent = getpid(), child = fork();
    if (child < 0)
        cli_fail(EXIT_FAILURE, "cannot start a process: %m");
    if (!child) {
        setsid();
        prctl(PR_SET_NAME, "libplace-attach");
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        if (getppid() != parent)
            exit(EXIT_FAILURE);
        return;
    }
    int status = 0;
    sigaddset(&endings, SIGCHLD);
    while (!waitpid(child, &status, WNOHANG)) {
        int number = sigwaitinfo(&endings, NULL);
        if (number > 0 && number != SIGCHLD)
            kill(child, SIGTERM);
    }
    if (WIFSIGNALED(status))
        cli_fail(EXIT_FAILURE,
                 "process %d, which kept the masks, was killed; taskset -a -p resets them", child);
    exit(WEXITSTATUS(status));
}

/* False if it was the process that ended. */
static bool place_until_signal(const sigset_t *endings, int64_t period) {
    int64_t began = clock_now(), ended_at_first = read_ended_time();
    for (int64_t wait = period; !has_ended() && !placer.failed;) {
        decide_sweeper_mask(&placer.scratch, &placer.decision, placer.table.awake.first,
                            &placer.allowed.cpus);
        affinity_write(0, &placer.scratch);
        struct timespec timeout = {wait / 1000000000, wait % 1000000000};
        if (sigtimedwait(endings, NULL, &timeout) > 0)
            return true;
        wait = sweep_run(&sweep) ? SWEEP_HURRIED_PERIOD : period;
        allow_pins_if_safe(began, ended_at_first);
    }
    return false;
}

static int run(int argc, char **argv) {
    static const struct option options[] = {CLI_OPTIONS_END};
    static struct task main;
    while (cli_option(argc, argv, options, false) != -1)
        continue;
    struct settings *settings = cli_settings();
    if (!settings->sweep_ms || !settings_any_cpus_on(settings))
        cli_fail(EXIT_USAGE, "attach needs a sweep, and one of the _CPUS variables on");
    pid_t pid = target_find(argv[optind++], TARGET_ANY);
    cli_no_more_arguments(argc, argv);
    tasks_demand_process(&main, pid);
    refuse_if_placed(&main);

    sigset_t endings = block_endings();
    continue_in_child(endings);
    start(&main, settings);
    cli_warn("placing process %d (%s) until Ctrl-C. From outside, call sites and GPU launches are "
             "not seen, the thread count cannot be changed, and its children inherit our masks; "
             "placectl run has none of these limits",
             pid, cli_safe(main.name));
    int64_t period = settings->sweep_ms * NS_PER_MS;
    bool interrupted =
        place_until_signal(&endings, period > SHORTEST_SAMPLE ? period : SHORTEST_SAMPLE);
    if (placer.failed)
        return EXIT_FAILURE;
    if (!interrupted)
        cli_warn("process %d has ended", pid);
    else if (!placer.moves)
        cli_warn("nothing was moved, since nothing stood to gain; see placectl doctor %d", pid);
    return EXIT_SUCCESS;
}

const struct command command_attach = {"attach", "place a running process from outside", help, run};
