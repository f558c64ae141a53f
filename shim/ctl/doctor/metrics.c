#include "shim/ctl/common/cli.h"
#include "shim/ctl/common/replacement.h"
#include "shim/ctl/doctor/findings.h"
#include "shim/ctl/doctor/observe.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const char help[] =
    "Usage: placectl metrics [--output FILE [--interval SECONDS]]\n"
    "Prints what placectl top shows, in Prometheus's text format. Run it as root to\n"
    "see other users' engines, and those in containers.\n"
    "\n"
    "  --output FILE       replace FILE atomically, for node_exporter\n"
    "  --interval SECONDS  do so again after each such pause, until an error\n"
    "\n"
    "Examples:\n"
    "  placectl metrics\n"
    "  placectl metrics --output /var/lib/prometheus/node-exporter/libplace.prom\n";

/* It bounds the number of series. */
enum { ENGINE_LIMIT = 512 };

enum metric {
    CPU,
    THROTTLED,
    CHANGES,
    ALLOWED,
    BUSY,
    WAITING,
    LOADED,
    ENABLED,
    FINDING,
    TEAM_ASKED,
    TEAM_NOW,
    TEAM_WIDTH,
    TEAM_SLEEPS,
    METRIC_COUNT
};

static const struct {
    const char *name, *help;
} metrics[METRIC_COUNT] = {
    [CPU] = {"cpu_seconds_total", "CPU time that the engine has used."},
    [THROTTLED] = {"throttled_seconds_total",
                   "CPU time that the quota has withheld from the engine's cgroup."},
    [CHANGES] = {"changes_total", "Masks that libplace has set, and teams that it has shrunk."},
    [ALLOWED] = {"allowed_cpus", "CPUs that the engine's masks and quota allow."},
    [BUSY] = {"busy_threads", "Threads that want a CPU while the engine is at work."},
    [WAITING] = {"waiting_threads", "Seconds a second that the engine's threads wait for a CPU."},
    [LOADED] = {"loaded", "Whether the engine has libplace loaded."},
    [ENABLED] = {"enabled", "Whether libplace answers, and is switched on."},
    [FINDING] = {"finding", "The worst finding of placectl doctor, if there is one."},
    [TEAM_ASKED] = {"team_asked_threads", "The count that a runtime's program reads back."},
    [TEAM_NOW] = {"team_threads", "Threads that a runtime has."},
    [TEAM_WIDTH] = {"team_width", "Threads that the latest call of a runtime has used."},
    [TEAM_SLEEPS] = {"team_sleeps", "Whether libplace makes a runtime's idle workers sleep."},
};

/* A metric's samples must stand together, so each has a stream of its own. */
static struct {
    FILE *stream;
    char *text;
    size_t size;
} samples[METRIC_COUNT];

static void add(enum metric metric, const char *labels, double value) {
    fprintf(samples[metric].stream, "libplace_%s{%s} %.15g\n", metrics[metric].name, labels, value);
}

/* The name is the only text of the engine's own. After cli_safe it is UTF-8 with no line break. */
static char *make_labels(const struct snapshot *process, enum runtime_id runtime) {
    char buffer[8 * THREAD_NAME_SIZE];
    struct text name = TEXT(buffer);
    for (const char *at = cli_safe(process->stat.name); *at; at++)
        text_add(&name, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
    return cli_format("process=\"%s\",pid=\"%d\",container=\"%s\",pod_uid=\"%s\",runtime=\"%s\"",
                      buffer, process->pid, process->container, process->pod,
                      runtime ? runtime_table[runtime].name : "");
}

static void add_engine(const struct machine_symptoms *system,
                       const struct engine_symptoms *engine) {
    const struct snapshot *process = &engine->process;
    const char *labels = make_labels(process, process->runtime);
    add(CPU, labels, (double)process->stat.ticks / (double)sysconf(_SC_CLK_TCK));
    add(THROTTLED, labels, (double)process->quota.throttled / 1e9);
    if (process->library.answer)
        add(CHANGES, labels, (double)process->library.changes);
    add(ALLOWED, labels, symptoms_cpus_allowed(engine));
    add(BUSY, labels, engine->busy_threads);
    add(WAITING, labels, round(engine->waiting * 1000) / 1000);
    add(LOADED, labels, process->has_library);
    add(ENABLED, labels, process->library.enabled);
    const char *finding = findings_worst(system, engine).id;
    if (finding)
        add(FINDING, cli_format("%s,finding=\"%s\"", labels, finding), 1);
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++) {
        const struct engine_team *team = snapshot_team(process, id);
        if (!team)
            continue;
        labels = make_labels(process, id);
        add(TEAM_ASKED, labels, team->asked);
        add(TEAM_NOW, labels, team->now);
        add(TEAM_WIDTH, labels, team->width);
        add(TEAM_SLEEPS, labels, !strcmp(team->wait, "sleep"));
    }
}

static void print_metrics(FILE *to, const struct observation *seen) {
    for (enum metric i = 0; i < METRIC_COUNT; i++)
        if (!(samples[i].stream = open_memstream(&samples[i].text, &samples[i].size)))
            cli_fail(EXIT_FAILURE, "out of memory");
    for (size_t i = 0; i < seen->count && i < ENGINE_LIMIT; i++)
        add_engine(&seen->system, &seen->engines[i]);
    fprintf(to,
            "# HELP libplace_engines Engines found; the first %d have series.\n"
            "# TYPE libplace_engines gauge\nlibplace_engines %zu\n",
            ENGINE_LIMIT, seen->count);
    for (enum metric i = 0; i < METRIC_COUNT; i++) {
        const char *name = metrics[i].name;
        fclose(samples[i].stream);
        fprintf(to, "# HELP libplace_%s %s\n# TYPE libplace_%s %s\n%s", name, metrics[i].help, name,
                text_glob("*_total", name) ? "counter" : "gauge", samples[i].text);
    }
}

/* Returns in a new child for each round, so that memory stays flat. */
static void repeat(int64_t pause) {
    for (pid_t child; (child = fork());) {
        int status;
        if (child < 0 || waitpid(child, &status, 0) < 0)
            cli_fail(EXIT_FAILURE, "cannot start a process: %m");
        if (status)
            exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
        nanosleep(&(struct timespec){pause / 1000000000, pause % 1000000000}, NULL);
    }
}

static int run(int argc, char **argv) {
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            {"interval", required_argument, NULL, 'i'},
                                            CLI_OPTIONS_END};
    const char *path = NULL;
    int64_t pause = 0;
    for (int option; (option = cli_option(argc, argv, options, false)) != -1;) {
        if (option == 'o')
            path = optarg;
        else
            pause = cli_seconds("--interval", optarg);
    }
    cli_no_more_arguments(argc, argv);
    if (pause && !path)
        cli_fail(EXIT_USAGE, "--interval needs --output FILE");
    if (pause)
        repeat(pause);
    const struct observation *seen = observe(0, LOOK_BRIEF);
    if (!path) {
        print_metrics(stdout, seen);
        return EXIT_SUCCESS;
    }
    struct replacement file = replacement_open(path);
    print_metrics(file.stream, seen);
    replacement_finish(&file);
    return EXIT_SUCCESS;
}

const struct command command_metrics = {"metrics", "print the same for Prometheus", help, run};
