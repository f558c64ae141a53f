#include "shim/ctl/common/survey.h"

#include "plan/cpus/spare.h"
#include "shim/ctl/common/cli.h"

#include <stdlib.h>
#include <string.h>

static char cause[256], origin[1100];

struct survey *survey_open(struct settings *settings, const char *sysroot) {
    static struct survey survey;
    struct text fault = TEXT(cause), name = TEXT(origin);
    if (sysroot && !*sysroot)
        cli_fail(EXIT_USAGE, "--sysroot needs a directory or a capture");
    const char *root = sysroot ? sysroot : settings->sysroot;
    text_add(&name, "%s%s",
             sysroot ? "--sysroot "
             : *root ? "PLACE_SYSROOT="
                     : "this system",
             cli_safe(root));
    if (survey.settings)
        source_close(&survey.source);
    memset(&survey, 0, sizeof survey);
    survey.settings = settings;
    if (source_open(&survey.source, root, &fault))
        cli_fail(EXIT_USAGE, "%s: %s", origin, cause);
    return &survey;
}

void survey_read_within(struct survey *survey, const struct cpuset *mask) {
    struct text fault = TEXT(cause);
    if (machine_read(&survey->machine, &survey->source, survey->settings,
                     survey->source.live ? mask : NULL, &fault))
        cli_fail(EXIT_USAGE, "%s: %s", origin, cause);
    rank_read(&survey->machine, &survey->source);
}

void survey_read(struct survey *survey) {
    struct cpuset mask;
    survey_read_within(survey, cli_own_cpus(&mask) ? &mask : NULL);
}

void survey_plan(struct survey *survey) {
    if (settings_fit(survey->settings, &survey->machine.allowed, cli_complain))
        exit(EXIT_USAGE);
    plan_make(&survey->plan, &survey->machine, survey->settings);
    if (survey->settings->replica_mode == MODE_GIVEN && !survey->plan.replica.count)
        cli_fail(EXIT_USAGE, PLAN_TOO_MANY_REPLICAS);
    if (survey->plan.nodes_ignored)
        cli_fail(EXIT_USAGE, PLAN_NO_SUCH_NODE);
}

static const char *planned_role(const struct survey *survey, int cpu, bool *off) {
    const struct plan *plan = &survey->plan;
    const struct settings *settings = survey->settings;
    bool host = cpuset_has(&plan->host_set, cpu), worker = cpuset_has(&plan->worker_set, cpu);
    if (!host && !worker && !cpuset_has(&plan->spare, cpu)) {
        *off = false;
        return "unused";
    }
    *off = (host     ? &settings->host
            : worker ? &settings->workers
                     : &settings->aux)
               ->mode == MODE_OFF;
    return host ? "host" : worker ? "worker" : "aux";
}

const char *survey_role(const struct survey *survey, int cpu) {
    bool off;
    const char *role = planned_role(survey, cpu, &off);
    return off ? "unused" : role;
}

const char *survey_why(const struct survey *survey, int cpu) {
    static char buffer[200];
    struct text why = TEXT(buffer);
    bool off;
    const char *role = planned_role(survey, cpu, &off);
    if (off)
        text_add(&why, "would be %s, but that variable is off", role);
    else
        plan_explain(&why, &survey->plan, &survey->machine, survey->settings, cpu);
    return buffer;
}

const char *survey_warning(const struct survey *survey, int index) {
    const struct plan *plan = &survey->plan;
    if (index < plan->warning_count)
        return plan->warnings[index];
    if (plan->leaves_socket_idle && index-- == plan->warning_count)
        return "another socket gets no workers. Some engines are faster on one socket and some on "
               "all: PLACE_NODES=all uses them all, and placectl tune measures both";
    bool no_spare = survey->settings->aux.mode && cpuset_empty(&plan->spare);
    return index == plan->warning_count && no_spare ? spare_advice(&survey->settings->aux, false)
                                                    : NULL;
}
