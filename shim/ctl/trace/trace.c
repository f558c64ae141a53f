#include "plan/base/clock.h"
#include "plan/machine/source.h"
#include "shim/ctl/common/cli.h"
#include "shim/ctl/process/quota.h"
#include "shim/ctl/process/target.h"
#include "shim/ctl/trace/tally.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char help[] =
    "Usage: placectl trace PID [--duration SECONDS] [--workers] [--json]\n"
    "Shows who takes the CPU from the host of a placed process, how often and for how\n"
    "long. Naming them takes BPF, so root; without it, shows what /proc can tell.\n"
    "\n"
    "  --duration S  how long to watch (default 5); Ctrl-C ends it early\n"
    "  --workers     watch the workers in place of the host\n"
    "\n"
    "Examples:\n"
    "  sudo placectl trace 4242\n"
    "  placectl off 4242 && sudo placectl trace 4242 --duration 2 --json\n";

#define LOOK_EVERY (200 * NS_PER_MS)

static volatile sig_atomic_t interrupted;

static void on_signal(int number) {
    interrupted = number;
}

static const struct engine_thread *find_thread(const struct engine *engine, pid_t tid) {
    for (size_t i = 0; i < engine->count; i++)
        if (engine->threads[i].task.tid == tid)
            return &engine->threads[i];
    return NULL;
}

static const struct engine_thread *find_watched(const struct engine *engine, const char *role,
                                                pid_t tid) {
    const struct engine_thread *thread = find_thread(engine, tid);
    return thread && !strcmp(thread->role, role) ? thread : NULL;
}

static void watch(const struct tally *tally, pid_t tid, bool watched) {
    if (!tally->missing)
        stalls_watch(tid, watched);
}

/* Roles change and threads come and go, so the engine is asked again and again. False once it is
 * gone. */
static bool look(struct tally *tally, pid_t pid) {
    struct engine now;
    if (!engine_ask(&now, pid, "status"))
        return false;
    for (size_t i = 0; i < tally->engine.count; i++) {
        const struct task *task = &tally->engine.threads[i].task;
        if (!strcmp(tally->engine.threads[i].role, tally->role) &&
            !find_watched(&now, tally->role, task->tid))
            watch(tally, task->tid, false);
    }
    for (size_t i = 0; i < now.count; i++) {
        const struct task *task = &now.threads[i].task;
        const struct engine_thread *before = find_thread(&tally->engine, task->tid);
        int64_t ran = before ? task->run - before->task.run : 0;
        tally->suspects_ran += tally_is_suspect(tally, &now.threads[i]) ? ran : 0;
        if (strcmp(now.threads[i].role, tally->role) != 0)
            continue;
        tally->ran += ran;
        tally->switches += before ? task->preemptions - before->task.preemptions : 0;
        tally->waited += before ? task->wait - before->task.wait : 0;
        cpuset_add(&tally->cpus, task->last_cpu);
        watch(tally, task->tid, true);
    }
    engine_free(&tally->engine);
    tally->engine = now;
    tally_name_threads(tally);
    return true;
}

/* The tracer must not be what it finds. */
static void step_aside(pid_t pid, const char *role) {
    struct engine engine;
    struct cpuset own;
    bool any = false;
    engine_demand(&engine, pid, "status");
    cli_own_cpus(&own);
    for (size_t i = 0; i < engine.count; i++) {
        if (!strcmp(engine.threads[i].role, role)) {
            cpuset_remove(&own, engine.threads[i].task.last_cpu);
            any = true;
        }
    }
    if (!any)
        cli_fail(EXIT_FAILURE, "process %d has no %s at present; see placectl status %d", pid, role,
                 pid);
    if (!cpuset_empty(&own))
        sched_setaffinity(0, cpuset_size(&own), (cpu_set_t *)own.words);
    engine_free(&engine);
}

static char *read_interrupts(void) {
    char *table = cli_alloc(TABLE_LIMIT);
    if (files_read(AT_FDCWD, "/proc/interrupts", table, TABLE_LIMIT) < 0)
        *table = '\0';
    return table;
}

static void trace(struct tally *tally, pid_t pid, int64_t duration) {
    char *before = read_interrupts();
    int64_t throttlings = quota_of(pid).throttlings;
    tally->start = clock_now();
    bool alive = look(tally, pid);
    for (int64_t left = duration; alive && !interrupted && left > 0;
         left = duration - tally->duration) {
        nanosleep(&(struct timespec){.tv_nsec = left < LOOK_EVERY ? left : LOOK_EVERY}, NULL);
        if (!tally->missing)
            stalls_drain();
        alive = look(tally, pid);
        tally->duration = clock_now() - tally->start;
    }
    if (!alive)
        cli_warn("process %d ended during the trace", pid);
    struct process_quota quota = quota_of(pid);
    tally->quota = quota.thousandths;
    tally->throttlings =
        alive && quota.throttlings > throttlings ? quota.throttlings - throttlings : 0;
    tally->lost = tally->missing ? 0 : stalls_close();
    tally_name_threads(tally);
    char *after = read_interrupts();
    tally_interrupts(tally, before, after);
    tally_sort(tally);
    free(before);
    free(after);
}

static int run(int argc, char **argv) {
    static const struct option options[] = {{"duration", required_argument, NULL, 'd'},
                                            {"workers", no_argument, NULL, 'w'},
                                            {"json", no_argument, NULL, 'j'},
                                            CLI_OPTIONS_END};
    static struct tally tally = {.role = "host"};
    int64_t duration = 5000 * NS_PER_MS;
    bool json = false;
    for (int option; (option = cli_option(argc, argv, options, false)) != -1;) {
        duration = option == 'd' ? cli_seconds("--duration", optarg) : duration;
        tally.role = option == 'w' ? "worker" : tally.role;
        json |= option == 'j';
    }
    pid_t pid = target_find(argv[optind++], TARGET_PLACED);
    cli_no_more_arguments(argc, argv);
    step_aside(pid, tally.role);
    if ((tally.missing = stalls_open(tally_add, &tally)))
        cli_warn("%s; showing what /proc can tell", tally.missing);
    signal(SIGINT, on_signal);
    signal(SIGTERM, on_signal);
    trace(&tally, pid, duration);
    (json ? tally_print_json : tally_print)(&tally);
    return EXIT_SUCCESS;
}

const struct command command_trace = {"trace", "show who takes the CPU from the host", help, run};
