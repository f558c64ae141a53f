#include "shim/ctl/common/cli.h"
#include "shim/ctl/common/json.h"
#include "shim/ctl/measure/metric.h"
#include "shim/ctl/measure/subject.h"
#include "shim/ctl/process/engine.h"
#include "shim/ctl/process/processes.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage: placectl ab [OPTION]... --serve COMMAND --port N -- LOAD [ARGUMENT]...\n"
    "       placectl ab [OPTION]... -- ENGINE [ARGUMENT]...\n"
    "       placectl ab [OPTION]... --pid PID -- LOAD [ARGUMENT]...\n"
    "Measures libplace on against off. The first two forms restart the server or\n"
    "ENGINE for each run, and so measure all that libplace does. The third switches a\n"
    "live service around each run of LOAD, and leaves it as it was found. After a\n"
    "warm-up, each round runs on, off, and off again as a control. The output of wrk,\n"
    "hey and ApacheBench is understood. Any other command is judged by its wall time.\n"
    "\n" SUBJECT_HELP
    "  --rounds N         rounds to run (default 9, or 5 with --serve; at least 2)\n"
    "  --metric REGEX     judge by the number that the first group captures; higher\n"
    "                     is better. May be given several times\n"
    "  --lower-is-better  for the --metric before it; for all, if it comes first\n"
    "  --json             the result for programs\n"
    "\n"
    "Examples:\n"
    "  placectl ab --serve 'gunicorn -w 4 app:app' --port 8000 -- \\\n"
    "      wrk -t 1 -c 4 -d 3s http://127.0.0.1:8000/\n"
    "  placectl ab --metric 'decode ([0-9.]+)' \\\n"
    "      --metric 'prefill ([0-9.]+)' --lower-is-better -- ./engine\n"
    "  placectl ab --pid 4242 -- curl -sf localhost:8080/completion -d @request.json\n";

enum { METRIC_LIMIT = 8, ROUND_LIMIT = 10000 };

static struct {
    int rounds;
    /* The first `judged` metrics give the verdict, and the others are only reported. */
    struct metric metrics[METRIC_LIMIT + METRIC_KIND_COUNT];
    int metric_count, judged;
    bool json, all_lower;
    int64_t changes_at_first;
    bool changed;                 /* the library was seen to set a mask or to shrink a team */
    bool fixed_count, fixed_wait; /* set as a live service started, and so not switched */
} ab;

static void take_option(int option) {
    if (option == 'r') {
        int64_t rounds = text_number(optarg);
        if (rounds < 2 || rounds > ROUND_LIMIT)
            cli_fail(EXIT_USAGE, "--rounds %s: expected a number from 2 to %d", cli_safe(optarg),
                     ROUND_LIMIT);
        ab.rounds = (int)rounds;
    } else if (option == 'm') {
        if (ab.metric_count == METRIC_LIMIT)
            cli_fail(EXIT_USAGE, "--metric: at most %d", METRIC_LIMIT);
        ab.metrics[ab.metric_count].lower_is_better = ab.all_lower;
        metric_compile(&ab.metrics[ab.metric_count++], optarg);
    } else if (option == 'l') {
        *(ab.metric_count ? &ab.metrics[ab.metric_count - 1].lower_is_better : &ab.all_lower) =
            true;
    } else if (!subject_take_option(option)) {
        ab.json = true;
    }
}

static void note_changes_below(pid_t root) {
    struct processes all = processes_list();
    for (size_t i = 0; i < all.count && !ab.changed; i++) {
        struct engine engine = {0};
        pid_t pid = all.entries[i].pid;
        ab.changed = (getpgid(pid) == root || processes_descends(&all, pid, root)) &&
                     engine_ask(&engine, pid, "state") && engine.changes;
        engine_free(&engine);
    }
    free(all.entries);
}

/* Notes what cannot be switched in a live service, and returns its changes so far. A pool that is
 * loaded but never computes does not wait either. */
static int64_t survey_service(void) {
    int64_t changes = 0;
    for (const pid_t *pid = subject_pids(); *pid; pid++) {
        struct engine engine;
        engine_demand(&engine, *pid, "state");
        changes += engine.changes;
        for (size_t i = 0; i < engine.team_count; i++) {
            const struct engine_team *team = &engine.teams[i];
            ab.fixed_count |= team->now < team->unfitted && team->levers.count == LEVER_AT_START;
            ab.fixed_wait |= team->levers.wait == LEVER_AT_START && team->is_busy &&
                             strcmp(team->wait, "unchanged") != 0;
        }
        engine_free(&engine);
    }
    return changes;
}

static bool is_partial(void) {
    return ab.fixed_count || ab.fixed_wait;
}

static void tell_unswitched(void) {
    cli_warn(
        "%s%s%s took effect when process %d started, and stayed in the runs with libplace off. "
        "To measure all that libplace does, let ab start the server: placectl ab --serve "
        "COMMAND --port N -- LOAD",
        ab.fixed_count ? "PLACE_THREADS" : "", ab.fixed_count && ab.fixed_wait ? " and " : "",
        ab.fixed_wait ? "PLACE_WAIT" : "", *subject_pids());
    if (!ab.changed)
        cli_fail(EXIT_FAILURE, "nothing else differed between on and off, so there is no verdict");
}

/* The first run shows which figures the command gives. */
static void choose_metrics(const struct trial *first) {
    if (!ab.metric_count)
        ab.metrics[ab.metric_count++] = metric_default(first);
    ab.judged = ab.metric_count;
    for (enum metric_kind kind = METRIC_RATE; kind < METRIC_KIND_COUNT; kind++) {
        struct metric metric = metric_of_kind(kind);
        if (kind != ab.metrics->kind && metric_figure(&metric, first) > 0)
            ab.metrics[ab.metric_count++] = metric;
    }
    for (int i = 0; i < ab.metric_count; i++)
        ab.metrics[i].figures = cli_alloc((size_t)ab.rounds * sizeof *ab.metrics->figures);
}

/* A figure that is only reported is dropped if a run lacks it. ApacheBench, for one, rounds a
 * latency to 0 ms. */
static void record(const struct trial *trial, int round, enum arm arm) {
    for (int i = 0; i < ab.metric_count; i++) {
        struct metric *metric = &ab.metrics[i];
        double figure = (i < ab.judged ? metric_demand : metric_figure)(metric, trial);
        if (figure <= 0)
            memmove(metric, metric + 1, (size_t)(--ab.metric_count - i--) * sizeof *metric);
        else if (round >= 0)
            metric->figures[round][arm] = figure;
    }
}

/* Round -1 is the warm-up, whose figures are checked and then dropped. A terminal shows one line
 * that changes. A server's runs are long, so each of them also leaves a line with its figure. */
static void measure(int round, enum arm arm) {
    bool on = arm == ARM_ON, watches = on && !*subject_pids() && (round < 0 || subject_is_server());
    char *step = round < 0 ? cli_format("warming up, libplace %s", on ? "on" : "off")
                           : cli_format("round %d of %d, libplace %s", round + 1, ab.rounds,
                                        on ? "on" : "off");
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "\033[K%s\r", step);
    struct trial trial =
        subject_run(on, NULL, (struct trial_options){.watch = watches ? note_changes_below : NULL});
    if (isatty(STDERR_FILENO))
        fputs("\033[K", stderr);
    if (trial.signal)
        cli_fail(128 + trial.signal, "interrupted");
    ab.changed |= survey_service() > ab.changes_at_first;
    if (!ab.judged)
        choose_metrics(&trial);
    record(&trial, round, arm);
    if (subject_is_server())
        fprintf(stderr, "%s: %.5g (%s)\n", step, metric_figure(ab.metrics, &trial),
                cli_safe(metric_name(ab.metrics)));
    free(trial.output);
    free(step);
}

/* Among the figures that are judged, a loss in one outweighs a gain in another. */
static const struct comparison *judge(void) {
    const struct comparison *decisive = &ab.metrics->result;
    for (struct metric *metric = ab.metrics; metric < ab.metrics + ab.metric_count; metric++) {
        metric->result =
            stats_compare(metric->figures, ab.rounds, metric->lower_is_better, ab.judged);
        bool less_sure = !decisive->verdict && stats_is_inconclusive(&metric->result) &&
                         !stats_is_inconclusive(decisive);
        if (metric < ab.metrics + ab.judged &&
            (metric->result.verdict > decisive->verdict || less_sure))
            decisive = &metric->result;
    }
    return decisive;
}

static char *advise(const struct comparison *result) {
    if (is_partial())
        return cli_format("This is not libplace's whole effect, since what it set at the start "
                          "stayed on in every run. The form with --serve measures all of it.");
    if (result->verdict == VERDICT_FASTER)
        return cli_format("Keep it: start the engine with placectl run in front. placectl tune "
                          "looks for faster settings still.");
    if (result->verdict == VERDICT_SLOWER)
        return cli_format("Do not use these settings. placectl tune looks for better ones.");
    if (!ab.changed)
        return cli_format(
            "libplace was not seen to move a thread or to change their number, so on "
            "and off were the same. placectl doctor says what slows a running engine, "
            "and placectl tune tries other thread counts.");
    if (!stats_is_inconclusive(result))
        return cli_format("Any effect is under 3%%. placectl tune tries other thread counts and "
                          "placements.");
    double needed = stats_rounds_needed(result, ab.rounds, ab.judged);
    return needed > ROUND_LIMIT / 10.0
               ? cli_format(
                     "The runs vary too much for more rounds to help. Use a longer run, or a "
                     "--metric that leaves out the start.")
               : cli_format("About %.0f rounds would settle it: --rounds %.0f.%s", needed, needed,
                            *subject_pids() || subject_is_server()
                                ? ""
                                : " With --pid, restarts add no noise.");
}

static void print_text(const struct comparison *decisive) {
    for (int i = 0; i < ab.metric_count; i++)
        metric_print(&ab.metrics[i], ab.rounds);
    printf("Verdict%s after %d rounds, at %.0f%% confidence: %s%s%s\n",
           is_partial() ? " on the live part alone," : "", ab.rounds, 100 * STATS_CONFIDENCE,
           cli_colour("1"), metric_verdict_in_words(decisive), cli_colour("0"));
    for (int i = ab.judged; i < ab.metric_count; i++)
        if (ab.metrics[i].result.verdict == VERDICT_SLOWER)
            printf("The %s is worse with libplace.\n", metric_name(&ab.metrics[i]));
    char *advice = advise(decisive);
    cli_wrap(advice, 0, 0);
    free(advice);
}

static void print_json(const struct comparison *decisive) {
    json_object(NULL);
    metric_print_result(decisive);
    json_bool("inconclusive", stats_is_inconclusive(decisive));
    json_bool("changed", ab.changed);
    json_array("unswitched");
    if (ab.fixed_count)
        json_string(NULL, "PLACE_THREADS");
    if (ab.fixed_wait)
        json_string(NULL, "PLACE_WAIT");
    json_end();
    json_integer("rounds", ab.rounds);
    json_real("confidence", STATS_CONFIDENCE);
    json_array("metrics");
    for (int i = 0; i < ab.metric_count; i++)
        metric_print_json(&ab.metrics[i], ab.rounds);
    json_end();
    json_end();
}

static int run(int argc, char **argv) {
    static const struct option options[] = {{"rounds", required_argument, NULL, 'r'},
                                            {"metric", required_argument, NULL, 'm'},
                                            {"lower-is-better", no_argument, NULL, 'l'},
                                            SUBJECT_OPTIONS,
                                            {"json", no_argument, NULL, 'j'},
                                            CLI_OPTIONS_END};
    for (int option; (option = cli_option(argc, argv, options, true)) != -1;)
        take_option(option);
    if (optind == argc)
        cli_fail(EXIT_USAGE, "ab needs a command; see placectl ab --help");
    subject_open(argv + optind);
    ab.rounds = ab.rounds ? ab.rounds : subject_is_server() ? 5 : 9;
    ab.changes_at_first = survey_service();
    measure(-1, ARM_OFF);
    if (!subject_is_server()) /* each of its runs has a warm-up of its own */
        measure(-1, ARM_ON);
    for (int round = 0; round < ab.rounds; round++)
        for (int turn = 0; turn < ARM_COUNT; turn++)
            measure(round, (enum arm)((round + turn) % ARM_COUNT));
    if (is_partial())
        tell_unswitched();
    (ab.json ? print_json : print_text)(judge());
    return EXIT_SUCCESS;
}

const struct command command_ab = {"ab", "measure libplace on against off", help, run};
