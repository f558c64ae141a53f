#include "shim/ctl/common/cli.h"
#include "shim/ctl/common/json.h"
#include "shim/ctl/common/preload.h"
#include "shim/ctl/measure/metric.h"
#include "shim/ctl/measure/trial.h"
#include "shim/ctl/process/engine.h"
#include "shim/ctl/process/processes.h"
#include "shim/ctl/process/target.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage: placectl ab [OPTION]... -- ENGINE [ARGUMENT]...\n"
    "       placectl ab [OPTION]... --pid PID -- LOAD [ARGUMENT]...\n"
    "Measures placement on against off. The first form restarts ENGINE for each run.\n"
    "The second switches a live engine around each run of LOAD, and leaves it as it\n"
    "was found. After a warm-up, each round runs on, off, and off again as a control.\n"
    "\n"
    "  --rounds N         rounds to run (default 9, at least 2)\n"
    "  --metric REGEX     judge by the number that the first group captures, in place\n"
    "                     of wall time; higher is better. May be given several times\n"
    "  --lower-is-better  for the --metric before it; for all, if it comes first\n"
    "  --json             the result for programs\n"
    "\n"
    "Examples:\n"
    "  placectl ab --metric '([0-9.]+) tok/s' -- ./engine\n"
    "  placectl ab --metric 'decode ([0-9.]+)' \\\n"
    "      --metric 'prefill ([0-9.]+)' --lower-is-better -- ./engine\n"
    "  placectl ab --pid 4242 -- curl -sf localhost:8080/completion -d @request.json\n";

enum { METRIC_LIMIT = 8, ROUND_LIMIT = 10000 };

static struct {
    char **command;
    int rounds, metric_count;
    struct metric metrics[METRIC_LIMIT];
    bool json, all_lower;
    pid_t pid; /* of the live engine */
    int64_t changes_at_first;
    bool changed;                 /* the library was seen to set a mask or to shrink a team */
    bool fixed_count, fixed_wait; /* of the busiest team: set at its start, and not switched */
} ab = {.rounds = 9};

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
    } else if (option == 'p') {
        ab.pid = target_find(optarg, TARGET_PLACED);
    } else {
        ab.json = true;
    }
}

static void prepare(void) {
    struct engine engine;
    trial_catch_signals();
    if (ab.pid) {
        engine_demand(&engine, ab.pid, "trial");
        ab.changes_at_first = engine.changes;
        engine_free(&engine);
        return;
    }
    preload_check(ab.command[0]);
    if (!preload_has_cpus_variable())
        preload_default_to_auto();
}

static void note_changes_in_group(pid_t group) {
    struct processes all = processes_list();
    for (size_t i = 0; i < all.count && !ab.changed; i++) {
        struct engine engine = {0};
        pid_t pid = all.entries[i].pid;
        ab.changed = getpgid(pid) == group && engine_ask(&engine, pid, "state") && engine.changes;
        engine_free(&engine);
    }
    free(all.entries);
}

static void note_unswitched(const struct engine *engine) {
    const struct engine_team *team = engine->teams;
    ab.fixed_count |= team->now < team->unfitted && team->levers.count == LEVER_AT_START;
    ab.fixed_wait |= team->levers.wait == LEVER_AT_START && strcmp(team->wait, "unchanged") != 0;
}

static void tell_unswitched(void) {
    cli_warn("%s%s%s took effect when process %d started, and stayed in the runs with placement "
             "off. To measure that, let ab restart the engine, without --pid",
             ab.fixed_count ? "PLACE_THREADS" : "", ab.fixed_count && ab.fixed_wait ? " and " : "",
             ab.fixed_wait ? "PLACE_WAIT" : "", ab.pid);
    if (!ab.changed)
        cli_fail(EXIT_FAILURE, "nothing else differed between on and off, so there is no verdict");
}

/* The engine answers after a run only if nobody else has switched it meanwhile. */
static struct trial run_live(enum arm arm) {
    struct engine engine;
    if (!engine_switch(ab.pid, arm == ARM_ON))
        exit(EXIT_FAILURE);
    struct trial trial = trial_run(ab.command, (struct trial_options){0});
    engine_demand(&engine, ab.pid, "state");
    ab.changed |= engine.changes > ab.changes_at_first;
    note_unswitched(&engine);
    engine_free(&engine);
    return trial;
}

static struct trial run_restarted(enum arm arm, bool warm_up) {
    return trial_run(ab.command,
                     (struct trial_options){
                         .prepare = arm == ARM_ON ? preload_add_library : preload_remove_variables,
                         .watch = arm == ARM_ON && warm_up ? note_changes_in_group : NULL});
}

/* Round -1 is the warm-up, whose figures are checked and then dropped. */
static void measure(int round, enum arm arm) {
    if (isatty(STDERR_FILENO))
        fprintf(stderr, round < 0 ? "\033[Kwarming up\r" : "\033[Kround %d of %d, placement %s\r",
                round + 1, ab.rounds, arm == ARM_ON ? "on" : "off");
    struct trial trial = ab.pid ? run_live(arm) : run_restarted(arm, round < 0);
    if (isatty(STDERR_FILENO))
        fputs("\033[K", stderr);
    if (trial.signal)
        cli_fail(128 + trial.signal, "interrupted");
    for (struct metric *metric = ab.metrics; metric < ab.metrics + ab.metric_count; metric++) {
        double figure = metric->pattern ? metric_find(metric, trial.output) : trial.seconds;
        if (round >= 0)
            metric->figures[round][arm] = figure;
    }
    free(trial.output);
}

/* A loss in any figure outweighs a gain in another. */
static const struct comparison *judge(void) {
    const struct comparison *decisive = &ab.metrics->result;
    for (struct metric *metric = ab.metrics; metric < ab.metrics + ab.metric_count; metric++) {
        metric->result =
            stats_compare(metric->figures, ab.rounds, metric->lower_is_better, ab.metric_count);
        bool less_sure = !decisive->verdict && stats_is_inconclusive(&metric->result) &&
                         !stats_is_inconclusive(decisive);
        if (metric->result.verdict > decisive->verdict || less_sure)
            decisive = &metric->result;
    }
    return decisive;
}

static char *advise(const struct comparison *result) {
    if (ab.fixed_count || ab.fixed_wait)
        return cli_format("This is a verdict only on what can be switched while the engine runs.");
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
    double needed = stats_rounds_needed(result, ab.rounds, ab.metric_count);
    return needed > ROUND_LIMIT / 10.0
               ? cli_format(
                     "The runs vary too much for more rounds to help. Use a longer run, or a "
                     "--metric that leaves out the start.")
               : cli_format("About %.0f rounds would settle it: --rounds %.0f.%s", needed, needed,
                            ab.pid ? "" : " With --pid, restarts add no noise.");
}

static void print_text(const struct comparison *decisive) {
    for (int i = 0; i < ab.metric_count; i++)
        metric_print(&ab.metrics[i], ab.rounds);
    printf("Verdict after %d rounds, at %.0f%% confidence: %s%s%s\n", ab.rounds,
           100 * STATS_CONFIDENCE, cli_colour("1"), metric_verdict_in_words(decisive),
           cli_colour("0"));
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
                                            {"pid", required_argument, NULL, 'p'},
                                            {"json", no_argument, NULL, 'j'},
                                            CLI_OPTIONS_END};
    for (int option; (option = cli_option(argc, argv, options, true)) != -1;)
        take_option(option);
    if (optind == argc)
        cli_fail(EXIT_USAGE, "ab needs a command; see placectl ab --help");
    ab.command = argv + optind;
    if (!ab.metric_count)
        ab.metrics[ab.metric_count++].lower_is_better = true;
    for (int i = 0; i < ab.metric_count; i++)
        ab.metrics[i].figures = cli_alloc((size_t)ab.rounds * sizeof *ab.metrics->figures);

    prepare();
    measure(-1, ARM_OFF);
    measure(-1, ARM_ON);
    for (int round = 0; round < ab.rounds; round++)
        for (int turn = 0; turn < ARM_COUNT; turn++)
            measure(round, (enum arm)((round + turn) % ARM_COUNT));
    if (ab.fixed_count || ab.fixed_wait)
        tell_unswitched();
    (ab.json ? print_json : print_text)(judge());
    return EXIT_SUCCESS;
}

const struct command command_ab = {"ab", "measure placement on against off", help, run};
