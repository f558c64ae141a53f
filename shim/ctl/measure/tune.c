#include "plan/base/clock.h"
#include "shim/ctl/common/cli.h"
#include "shim/ctl/common/profile.h"
#include "shim/ctl/measure/metric.h"
#include "shim/ctl/measure/subject.h"
#include "shim/ctl/measure/tune_report.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static const char help[] =
    "Usage: placectl tune [OPTION]... --serve COMMAND --port N -- LOAD [ARGUMENT]...\n"
    "       placectl tune [OPTION]... -- ENGINE [ARGUMENT]...\n"
    "       placectl tune [OPTION]... --pid PID -- LOAD [ARGUMENT]...\n"
    "Searches thread counts, waiting and placements for the fastest, and confirms it\n"
    "in fresh rounds. A fixed setting wins only if it clearly beats auto, which also\n"
    "suits other loads. The first two forms restart the server or ENGINE for each\n"
    "run. The third changes a live service around each run of LOAD, tries only what\n"
    "can change while it runs, and leaves it as it was found. No count above the\n"
    "engine's own has an effect, so give it the highest that you want tried. A run's\n"
    "figure is found as by placectl ab.\n"
    "\n" SUBJECT_HELP
    "  --metric REGEX     judge by the number that the first group captures; higher\n"
    "                     is better\n"
    "  --lower-is-better  for that metric\n"
    "  --budget SECONDS   the most time to take (default 150, or 10m with --serve)\n"
    "  --save FILE        write the result as a profile, for run --profile\n"
    "  --keep             leave the live service with the result\n"
    "  --json             the result for programs\n"
    "\n"
    "Examples:\n"
    "  placectl tune --serve 'gunicorn -w 4 app:app' --port 8000 --save fast.env -- \\\n"
    "      wrk -t 1 -c 4 -d 3s http://127.0.0.1:8000/\n"
    "  placectl tune --metric '([0-9.]+) tok/s' --save fast.env -- ./engine\n"
    "  placectl tune --pid llama-server --keep -- \\\n"
    "      curl -sf localhost:8080/completion -d @request.json\n";

static struct {
    struct metric metric;
    int64_t budget;
    const char *profile;
    bool keep, json;
} options;

static struct search_space space;

static struct {
    int64_t end;
    double shortest, unplaced_seconds, unplaced_speed;
    double restart_seconds; /* that a run takes beside its command */
    int signal;
    struct tune_result result;
} tune = {.shortest = INFINITY};

static double seconds_left(void) {
    return (double)(tune.end - clock_now()) / 1e9;
}

/* A terminal shows one line that changes. A log gets a line every ten seconds. */
static void show_progress(const struct candidate *candidate, enum stage stage) {
    static double last_line = INFINITY;
    bool terminal = isatty(STDERR_FILENO);
    if (!terminal && last_line - seconds_left() < 10)
        return;
    last_line = seconds_left();
    fprintf(stderr, "%s%s, run %zu: %s; at most %.0f s left%s", terminal ? "\033[K" : "",
            stage == STAGE_SEARCH ? "searching" : "confirming", tune.result.trial_count + 1,
            tune_describe(candidate), last_line, terminal ? "\r" : "\n");
}

static void record(const struct candidate *candidate, enum stage stage, double figure,
                   const struct trial *trial) {
    struct tune_result *result = &tune.result;
    result->trials = cli_grow(result->trials, result->trial_count, sizeof *result->trials);
    result->trials[result->trial_count++] =
        (struct tune_trial){candidate != NULL,
                            candidate ? *candidate : (struct candidate){0},
                            stage,
                            figure,
                            trial->server_seconds,
                            trial->load};
}

/* The time that the search has to leave for confirming its result. */
static double seconds_to_confirm(void) {
    double round = 2 * (tune.unplaced_seconds + (isfinite(tune.shortest) ? tune.shortest : 0)) +
                   4 * tune.restart_seconds;
    return fmin(1.2 * CONFIRM_ROUNDS * round, 0.6 * (double)options.budget / 1e9);
}

/* The first run shows which figure the command gives. */
static double find_figure(const struct trial *trial) {
    if (!tune.result.figure_name) {
        options.metric = options.metric.pattern ? options.metric : metric_default(trial);
        tune.result.lower_is_better = options.metric.lower_is_better;
        tune.result.figure_name =
            options.metric.kind == METRIC_WALL_TIME ? "seconds" : metric_name(&options.metric);
    }
    return metric_demand(&options.metric, trial);
}

static double run_once(const struct candidate *candidate, enum stage stage) {
    bool competes = candidate && stage == STAGE_SEARCH;
    if (tune.signal || seconds_left() <= (competes ? seconds_to_confirm() : 0))
        return -1;
    /* A team that is too large can take a hundred times as long. */
    double limit = competes && isfinite(tune.shortest) ? 3 * tune.shortest + 1 : 0;
    double left = seconds_left();
    show_progress(candidate, stage);
    struct trial trial =
        subject_run(candidate, candidates_settings(&space, candidate),
                    (struct trial_options){.deadline = tune.end, .limit = (int64_t)(limit * 1e9)});
    tune.restart_seconds = left - seconds_left() - trial.seconds;
    if (isatty(STDERR_FILENO))
        fputs("\033[K", stderr);
    tune.signal = trial.signal;
    bool ended = trial.signal || trial.timed_out;
    double figure = ended ? 0 : find_figure(&trial);
    free(trial.output);
    if (trial.signal || (trial.timed_out && seconds_left() <= 0))
        return -1;
    record(candidate, stage, figure, &trial);
    if (!candidate)
        tune.unplaced_seconds = trial.seconds;
    else if (!ended)
        tune.shortest = fmin(tune.shortest, trial.seconds);
    return figure > 0 && tune.result.lower_is_better ? 1 / figure : figure;
}

static void take_option(int option) {
    if (option == 'm' && options.metric.pattern)
        cli_fail(EXIT_USAGE, "tune takes one --metric");
    if (option == 'm')
        metric_compile(&options.metric, optarg);
    else if (option == 'b')
        options.budget = cli_seconds("--budget", optarg);
    else if (option == 's')
        options.profile = optarg;
    else if (!subject_take_option(option))
        *(option == 'l'   ? &options.metric.lower_is_better
          : option == 'k' ? &options.keep
                          : &options.json) = true;
}

static char **read_options(int argc, char **argv) {
    static const struct option known[] = {
        {"metric", required_argument, NULL, 'm'}, {"lower-is-better", no_argument, NULL, 'l'},
        {"budget", required_argument, NULL, 'b'}, SUBJECT_OPTIONS,
        {"save", required_argument, NULL, 's'},   {"keep", no_argument, NULL, 'k'},
        {"json", no_argument, NULL, 'j'},         CLI_OPTIONS_END};
    for (int option; (option = cli_option(argc, argv, known, true)) != -1;)
        take_option(option);
    if (optind == argc)
        cli_fail(EXIT_USAGE, "tune needs a command; see placectl tune --help");
    if (options.profile)
        profile_check_writable(options.profile);
    return argv + optind;
}

static void conclude(struct tune_result *result, const struct search *search) {
    result->search = search;
    result->confirmed = search->rounds >= 2;
    result->comparison = search->result;
    result->best =
        result->confirmed && search->result.verdict == VERDICT_SLOWER ? NULL : &search->best;
    for (const struct tried_candidate *it = search->tried;
         !result->confirmed && it < search->tried + search->count; it++)
        if (it->candidate.threads == search->best.threads &&
            it->candidate.layout == search->best.layout)
            result->comparison = (struct comparison){search_speed(it) / tune.unplaced_speed, 0,
                                                     INFINITY, 1, VERDICT_NONE};
}

static void keep_result(const struct tune_result *result) {
    if (!result->confirmed)
        cli_warn("the time ran out before the result was confirmed; give it a larger --budget");
    if (options.keep)
        subject_keep(result->best, candidates_settings(&space, result->best));
    if (options.profile)
        profile_save(options.profile, candidates_settings(result->search->space, result->best),
                     subject_program(), tune_summarise(result));
    if (options.profile && !options.json)
        printf("Saved. Start the engine with: placectl run --profile %s -- ...\n",
               cli_quote((char *[]){(char *)options.profile, NULL}));
}

static int run(int argc, char **argv) {
    static struct search search = {.space = &space, .run = run_once};
    char **command = read_options(argc, argv);
    subject_open(command);
    if (options.keep && !*subject_pids())
        cli_fail(EXIT_USAGE, "--keep needs --pid; --save keeps the result of restarts");
    if (!options.budget)
        options.budget = (subject_is_server() ? 600000 : 150000) * NS_PER_MS;
    tune.end = clock_now() + options.budget;
    tune.result.load_program = cli_format("%s", cli_program(*command));

    tune.unplaced_speed = run_once(NULL, STAGE_SEARCH); /* also the warm-up */
    subject_survey(&space);
    search_find(&search);
    if (tune.unplaced_speed <= 0 || !search.tried->runs)
        cli_fail(tune.signal ? 128 + tune.signal : EXIT_FAILURE, "%s before anything was measured",
                 tune.signal ? "interrupted"
                             : "use a shorter command, or a larger --budget: it ran out");
    search_confirm(&search);
    conclude(&tune.result, &search);
    (options.json ? tune_print_json : tune_print)(&tune.result);
    if (tune.signal)
        cli_fail(128 + tune.signal, "interrupted; nothing was saved or kept");
    keep_result(&tune.result);
    return EXIT_SUCCESS;
}

const struct command command_tune = {"tune", "search for the fastest settings", help, run};
