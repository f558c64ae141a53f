#include "shim/ctl/common/cli.h"
#include "shim/ctl/common/json.h"
#include "shim/ctl/common/preload.h"
#include "shim/ctl/plan/picture.h"

#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: placectl plan [--sysroot DIR|CAPTURE] [--json | --print WHAT]\n"
    "Draws the machine and where its threads would go. The PLACE_ variables apply;\n"
    "unset _CPUS variables count as auto.\n"
    "\n"
    "  --sysroot PATH  plan for the machine in a directory or a capture\n"
    "  --json          the plan for programs\n"
    "  --print WHAT    one value: threads, worker-count, the CPUs of host,\n"
    "                  workers or aux, or the path of the library\n"
    "\n"
    "Examples:\n"
    "  placectl plan\n"
    "  llama-server -m model.gguf -t $(placectl plan --print threads)\n"
    "  PLACE_REPLICA=1/2 placectl plan --json\n";

/* The CPUs of a role: hosts and workers in the plan's order; for aux, the hosts' siblings first. */
static const struct cpulist *list_role(const struct survey *survey, const char *role) {
    static struct cpulist list;
    static struct cpuset beside_hosts;
    const struct plan *plan = &survey->plan;
    list.count = 0;
    if (!strcmp(role, "host"))
        return survey->settings->host.mode ? &plan->hosts : &list;
    if (!strcmp(role, "workers"))
        return survey->settings->workers.mode ? &plan->workers : &list;
    cpuset_each (cpu, &plan->host_set)
        machine_add_core(&survey->machine, &beside_hosts, cpu);
    for (int beside = 1; beside >= 0 && survey->settings->aux.mode; beside--)
        cpuset_each (cpu, &plan->spare)
            if (cpuset_has(&beside_hosts, cpu) == beside)
                cpulist_add(&list, cpu);
    return &list;
}

static const char *const lists[] = {"host", "workers", "aux"};

static void print_json_cpu(const struct survey *survey, int cpu) {
    const struct cpu *it = &survey->machine.cpus[cpu];
    json_object(NULL);
    json_integer("cpu", cpu);
    json_integer("core", it->core_known ? it->core : -1);
    json_integer("node", it->node);
    json_string("class", machine_class_name(it->class));
    json_string("role", survey_role(survey, cpu));
    json_string("why", survey_why(survey, cpu));
    json_end();
}

static void print_json(const struct survey *survey) {
    json_object(NULL);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const struct cpulist *list = list_role(survey, lists[i]);
        json_array(lists[i]);
        for (int at = 0; at < list->count; at++)
            json_integer(NULL, list->cpus[at]);
        json_end();
    }
    json_integer("threads", survey->plan.workers.count + 1);
    json_array("cpus");
    cpuset_each (cpu, &survey->machine.allowed)
        print_json_cpu(survey, cpu);
    json_end();
    json_array("warnings");
    for (int i = 0; survey_warning(survey, i); i++)
        json_string(NULL, survey_warning(survey, i));
    json_end();
    json_end();
}

static void print_value(const struct survey *survey, const char *what) {
    static char buffer[CPUSET_TEXT_SIZE];
    struct text value = TEXT(buffer);
    if (text_same(what, "threads") || text_same(what, "worker-count"))
        text_add(&value, "%d", survey->plan.workers.count + text_same(what, "threads"));
    bool known = value.length;
    for (size_t i = 0; i < COUNT_OF(lists) && !known; i++)
        if ((known = text_same(what, lists[i])))
            cpulist_format(&value, list_role(survey, lists[i]));
    if (!known)
        cli_fail(EXIT_USAGE,
                 "--print %s: expected threads, worker-count, host, workers, aux or library",
                 cli_safe(what));
    puts(buffer);
}

static int run(int argc, char **argv) {
    static const struct option options[] = {{"sysroot", required_argument, NULL, 's'},
                                            {"json", no_argument, NULL, 'j'},
                                            {"print", required_argument, NULL, 'p'},
                                            CLI_OPTIONS_END};
    const char *sysroot = NULL, *what = NULL;
    bool json = false;
    for (int option; (option = cli_option(argc, argv, options, false)) != -1;) {
        sysroot = option == 's' ? optarg : sysroot;
        what = option == 'p' ? optarg : what;
        json |= option == 'j';
    }
    cli_no_more_arguments(argc, argv);
    if (json && what)
        cli_fail(EXIT_USAGE, "--json and --print exclude each other");
    if (what && text_same(what, "library"))
        return puts(preload_find_library()) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    struct survey *survey = survey_open(cli_settings(), sysroot);
    survey_read(survey);
    survey_plan(survey);
    if (what)
        print_value(survey, what);
    else
        (json ? print_json : picture_draw)(survey);
    return EXIT_SUCCESS;
}

const struct command command_plan = {"plan", "draw the machine and its plan", help, run};
