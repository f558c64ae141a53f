#include "shim/ctl/measure/subject.h"

#include "shim/ctl/common/cli.h"
#include "shim/ctl/common/preload.h"
#include "shim/ctl/common/survey.h"
#include "shim/ctl/process/client.h"
#include "shim/ctl/process/engine.h"
#include "shim/ctl/process/processes.h"

#include <stdlib.h>

static struct {
    struct search_space *space;
    char **command;
    pid_t pid;
    const struct candidate *next;
} subject;

void subject_open(struct search_space *space, char **command, pid_t pid) {
    subject.space = space;
    subject.command = command;
    subject.pid = pid;
    if (pid)
        engine_tell(pid, "trial");
    else
        preload_check(command[0]);
}

/* A setting that the live engine cannot follow stays as it is, in every run and in the result. */
static const char *leave_alone(const struct engine *engine, const char *name) {
    const char *value = text_variable((char *const *)engine->settings, name);
    cli_warn("%s cannot take effect while process %d runs, so it is not searched. Without --pid, "
             "tune restarts the engine for each setting",
             name, engine->pid);
    return cli_format("%s=%s", name, value ? cli_safe(value) : "auto");
}

/* A live engine's mask and quota count, and not placectl's. */
void subject_survey(void) {
    struct settings *settings = cli_settings();
    settings->aux.mode = settings->host.mode = settings->workers.mode = MODE_AUTO;
    settings->nodes_mode = NODES_AUTO;
    struct survey *survey = survey_open(settings, NULL);
    struct engine engine = {0};
    if (subject.pid) {
        struct cpuset cpus = {0};
        engine_demand(&engine, subject.pid, "state");
        tasks_add_cpus(&cpus, subject.pid);
        survey->source.process = subject.pid;
        survey_read_within(survey, &cpus);
    } else {
        survey_read(survey);
    }
    survey_plan(survey);
    const struct engine_team *team = engine_live_team(&engine);
    candidates_survey(subject.space, &survey->machine, &survey->plan, team ? team->asked : 0);
    if (subject.pid && !team) {
        subject.space->most_threads = 0;
        subject.space->fixed_threads = leave_alone(&engine, "PLACE_THREADS");
    }
    if (subject.pid && !engine_waits_live(&engine)) {
        subject.space->room[LAYOUT_SLEEP] = subject.space->room[LAYOUT_OWN_WAIT] = 0;
        subject.space->fixed_wait = leave_alone(&engine, "PLACE_WAIT");
    }
    engine_free(&engine);
}

static void prepare_environment(void) {
    if (!subject.next) {
        preload_remove_variables();
        return;
    }
    for (const char *const *word = candidates_settings(subject.space, subject.next); *word; word++)
        putenv((char *)*word);
    preload_add_library();
}

static void change_live_engine(const struct candidate *candidate) {
    struct engine engine = {0};
    if (candidate &&
        !engine_set(&engine, subject.pid, candidates_settings(subject.space, candidate)))
        cli_fail(EXIT_FAILURE, "%s", client_fault());
    engine_free(&engine);
    if (!engine_switch(subject.pid, candidate))
        exit(EXIT_FAILURE);
}

/* A live engine answers after a run only if nobody else has changed it meanwhile. */
struct trial subject_run(const struct candidate *candidate, int64_t deadline) {
    subject.next = candidate;
    if (subject.pid)
        change_live_engine(candidate);
    struct trial trial =
        trial_run(subject.command,
                  (struct trial_options){subject.pid ? NULL : prepare_environment, NULL, deadline});
    if (subject.pid)
        engine_tell(subject.pid, "state");
    return trial;
}

void subject_keep(const struct candidate *candidate) {
    change_live_engine(candidate);
    engine_tell(subject.pid, "keep");
}

const char *subject_program(void) {
    const char *word = *(subject.pid ? processes_words(subject.pid, "cmdline") : subject.command);
    return cli_format("%s", word ? word : "unknown");
}
