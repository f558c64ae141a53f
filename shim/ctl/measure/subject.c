#include "shim/ctl/measure/subject.h"

#include "shim/ctl/common/cli.h"
#include "shim/ctl/common/preload.h"
#include "shim/ctl/common/survey.h"
#include "shim/ctl/process/client.h"
#include "shim/ctl/process/engine.h"
#include "shim/ctl/process/processes.h"

#include <stdlib.h>

static struct {
    const struct search_space *space;
    char **command;
    pid_t pid;
    struct engine as_found;
    bool kept;
    const struct candidate *next;
} subject;

static void restore_engine(void) {
    struct engine set = {0}, switched = {0};
    if (!subject.kept &&
        (!engine_set(&set, subject.pid, subject.as_found.settings) ||
         !engine_ask(&switched, subject.pid, subject.as_found.enabled ? "on" : "off")))
        cli_warn("could not give the engine its settings back: %s", client_fault());
    engine_free(&set);
    engine_free(&switched);
}

/* The engine's mask and quota count, and not placectl's. */
static void survey_live_engine(struct survey *survey) {
    struct engine engine;
    struct cpuset cpus = {0};
    engine_demand(&engine, subject.pid, "status");
    for (size_t i = 0; i < engine.count; i++)
        cpuset_or(&cpus, &engine.threads[i].task.cpus);
    engine_free(&engine);
    survey->source.process = subject.pid;
    survey_read_within(survey, &cpus);
}

void subject_open(struct search_space *space, char **command, pid_t pid) {
    subject.space = space;
    subject.command = command;
    subject.pid = pid;
    if (!pid)
        preload_check(command[0]);
    struct settings *settings = cli_settings();
    settings->aux.mode = settings->host.mode = settings->workers.mode = MODE_AUTO;
    settings->nodes_mode = NODES_AUTO;
    struct survey *survey = survey_open(settings, NULL);
    if (pid) {
        engine_demand(&subject.as_found, pid, "state");
        if (!*subject.as_found.settings)
            cli_fail(EXIT_FAILURE, "process %d has an older libplace; restart it with this one",
                     pid);
        atexit(restore_engine);
        engine_switch(pid, false); /* so that its threads show their own masks */
        survey_live_engine(survey);
    } else {
        survey_read(survey);
    }
    survey_plan(survey);
    const struct engine_team *team = &subject.as_found.team;
    candidates_survey(space, &survey->machine, &survey->plan, team->live ? team->asked : 0);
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
    engine_switch(subject.pid, candidate);
}

struct trial subject_run(const struct candidate *candidate, int64_t deadline) {
    subject.next = candidate;
    if (subject.pid)
        change_live_engine(candidate);
    return trial_run(
        subject.command,
        (struct trial_options){subject.pid ? NULL : prepare_environment, NULL, deadline});
}

void subject_keep(const struct candidate *candidate) {
    change_live_engine(candidate);
    subject.kept = true;
}

char *const *subject_command(void) {
    return subject.pid ? processes_restart_command(subject.pid) : subject.command;
}
