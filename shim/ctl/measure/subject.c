#include "shim/ctl/measure/subject.h"

#include "shim/ctl/common/cli.h"
#include "shim/ctl/common/preload.h"
#include "shim/ctl/common/survey.h"
#include "shim/ctl/measure/server.h"
#include "shim/ctl/process/client.h"
#include "shim/ctl/process/engine.h"
#include "shim/ctl/process/processes.h"
#include "shim/ctl/process/target.h"

#include <stdlib.h>
#include <string.h>
#include <wordexp.h>

static struct {
    char **command;
    const char *target; /* the value of --pid */
    const pid_t *pids;
    struct server server;
    const char *const *next_settings;
} subject;

bool subject_take_option(int option) {
    if (option == 'p') {
        subject.target = optarg;
    } else if (option == 'S') {
        subject.server.command = optarg;
    } else if (option == 'P') {
        int64_t port = text_number(text_trim(optarg));
        if (port < 1 || port > UINT16_MAX)
            cli_fail(EXIT_USAGE, "--port %s: expected a number from 1 to 65535", cli_safe(optarg));
        subject.server.port = (int)port;
    }
    return option == 'p' || option == 'S' || option == 'P';
}

bool subject_is_server(void) {
    return subject.server.command;
}

const pid_t *subject_pids(void) {
    return subject.pids;
}

/* The first word that assigns no variable. A list or a pipeline has no one program. */
static const char *find_server_program(void) {
    wordexp_t words;
    if (wordexp(subject.server.command, &words, WRDE_NOCMD))
        return NULL;
    char **word = words.we_wordv;
    while (*word && (strchr(*word, '=') || !strcmp(*word, "exec")))
        word++;
    const char *program = *word ? cli_format("%s", *word) : NULL;
    wordfree(&words);
    return program;
}

const char *subject_program(void) {
    if (subject_is_server())
        return find_server_program();
    const char *word =
        *(*subject.pids ? processes_words(*subject.pids, "cmdline") : subject.command);
    return word ? cli_format("%s", word) : NULL;
}

static void check_options(void) {
    if (subject_is_server() && subject.target)
        cli_fail(EXIT_USAGE, "--serve starts a server and --pid uses a live one; give one of them");
    if (subject_is_server() && !*text_skip_space(subject.server.command))
        cli_fail(EXIT_USAGE, "--serve needs the command that starts the server");
    if (subject_is_server() != (subject.server.port > 0))
        cli_fail(EXIT_USAGE, "--serve COMMAND and --port N go together");
}

/* wrk prints its percentiles only when it is asked to, and takes the option twice as well. */
static char **with_percentiles(char **command) {
    size_t count = 0;
    if (strcmp(text_basename(*command), "wrk") != 0)
        return command;
    while (command[count])
        count++;
    char **longer = cli_alloc((count + 2) * sizeof *longer);
    memcpy(longer + 1, command, count * sizeof *command);
    longer[0] = command[0];
    longer[1] = "--latency";
    return longer;
}

void subject_open(char **command) {
    static const pid_t none = 0;
    check_options();
    subject.command = with_percentiles(command);
    subject.pids = subject.target ? target_find_service(subject.target, false) : &none;
    trial_catch_signals();
    for (const pid_t *pid = subject.pids; *pid; pid++)
        engine_tell(*pid, "trial");
    if (*subject.pids)
        return;
    const char *program = subject_program();
    if (subject_is_server() && program && !strcmp(text_basename(program), "placectl"))
        cli_fail(EXIT_USAGE, "leave placectl run out of --serve; %s adds libplace by itself",
                 cli_command->name);
    preload_check(program ? program : "/bin/sh");
}

/* A setting that the live engine cannot follow stays as it is, in every run and in the result. */
static const char *leave_alone(const struct engine *engine, const char *name) {
    const char *value = text_variable((char *const *)engine->settings, name);
    cli_warn("%s cannot take effect while process %d runs, so it is not searched. With --serve in "
             "place of --pid, "
             "tune restarts the server for each setting",
             name, engine->pid);
    return cli_format("%s=%s", name, value ? cli_safe(value) : "auto");
}

/* A live engine's mask and quota count, and not placectl's. Of a service's processes, the first
 * that is an engine stands for all. */
void subject_survey(struct search_space *space) {
    struct settings *settings = cli_settings();
    settings->aux.mode = settings->host.mode = settings->workers.mode = MODE_AUTO;
    settings->nodes_mode = NODES_AUTO;
    struct survey *survey = survey_open(settings, NULL);
    struct engine engine = {0};
    pid_t live = 0;
    for (const pid_t *pid = subject.pids; *pid && !engine.is_engine; pid++) {
        engine_free(&engine);
        engine_demand(&engine, live = *pid, "state");
    }
    if (live) {
        struct cpuset cpus = {0};
        tasks_add_cpus(&cpus, live);
        survey->source.process = live;
        survey_read_within(survey, &cpus);
    } else {
        survey_read(survey);
    }
    survey_plan(survey);
    const struct engine_team *team = engine_live_team(&engine);
    candidates_survey(space, &survey->machine, &survey->plan, team ? team->asked : 0);
    if (live && !team) {
        space->most_threads = 0;
        space->fixed_threads = leave_alone(&engine, "PLACE_THREADS");
    }
    if (live && !engine_waits_live(&engine)) {
        space->room[LAYOUT_SLEEP] = space->room[LAYOUT_OWN_WAIT] = 0;
        space->fixed_wait = leave_alone(&engine, "PLACE_WAIT");
    }
    engine_free(&engine);
}

static void add_libplace(void) {
    for (const char *const *word = subject.next_settings; word && *word; word++)
        putenv((char *)*word);
    if (!preload_has_cpus_variable())
        preload_default_to_auto();
    preload_add_library();
}

static void change_service(bool on, const char *const *settings) {
    for (const pid_t *pid = subject.pids; *pid; pid++) {
        struct engine engine = {0};
        if (on && settings && !engine_set(&engine, *pid, settings))
            cli_fail(EXIT_FAILURE, "%s", client_fault());
        engine_free(&engine);
        if (!engine_switch(*pid, on))
            exit(EXIT_FAILURE);
    }
}

/* A live engine answers after a run only if nobody else has changed it meanwhile. */
struct trial subject_run(bool on, const char *const *settings, struct trial_options options) {
    subject.next_settings = settings;
    options.prepare = *subject.pids ? NULL : on ? add_libplace : preload_remove_variables;
    if (subject_is_server())
        return server_run(subject.server, subject.command, options);
    change_service(on, settings);
    struct trial trial = trial_run(subject.command, options);
    for (const pid_t *pid = subject.pids; *pid; pid++)
        engine_tell(*pid, "state");
    return trial;
}

void subject_keep(bool on, const char *const *settings) {
    change_service(on, settings);
    for (const pid_t *pid = subject.pids; *pid; pid++)
        engine_tell(*pid, "keep");
}
