#include "shim/ctl/common/cli.h"
#include "shim/ctl/common/json.h"
#include "shim/ctl/doctor/findings.h"
#include "shim/ctl/doctor/observe.h"
#include "shim/ctl/process/processes.h"
#include "shim/ctl/process/target.h"
#include "shim/ctl/process/tasks.h"

#include <stdlib.h>

static const char help[] =
    "Usage: placectl doctor [PID] [--json]\n"
    "Watches an engine for two seconds, and says what slows it, worst first, with a\n"
    "command to try for each. Run it while the engine serves a request. With no PID,\n"
    "looks at this machine and its busy engines. It needs no privilege and no\n"
    "library in the engine, and changes nothing.\n"
    "\n"
    "Examples:\n"
    "  placectl doctor\n"
    "  placectl doctor ollama\n"
    "  placectl doctor 4242 --json\n";

enum { ENGINE_LIMIT = 32 };

static struct machine_symptoms system_symptoms;
static struct engine_symptoms engines[ENGINE_LIMIT];
static size_t engine_count;
static struct findings findings;

static void find_engines(void) {
    struct processes all = processes_list();
    for (size_t i = 0; i < all.count; i++) {
        if (!target_looks_like_engine(all.entries[i].pid, all.entries[i].stat.name))
            continue;
        if (engine_count == ENGINE_LIMIT) {
            cli_warn("looking at the first %d engines only; give a PID for another", ENGINE_LIMIT);
            break;
        }
        engines[engine_count++].pid = all.entries[i].pid;
    }
    free(all.entries);
}

static void keep_busy_engines(void) {
    size_t kept = 0;
    for (size_t i = 0; i < engine_count; i++)
        if (engines[i].pid && !findings_engine_is_idle(&engines[i]))
            engines[kept++] = engines[i];
    engine_count = kept;
}

static void print_json(void) {
    json_object(NULL);
    json_array("findings");
    for (const struct finding *it = findings.list; it < findings.list + findings.count; it++) {
        json_object(NULL);
        json_string("id", it->id);
        json_integer("pid", it->pid);
        json_string("evidence", it->evidence);
        json_string("advice", it->advice);
        json_string("fix", it->fix);
        json_end();
    }
    json_end();
    json_array("engines");
    for (size_t i = 0; i < engine_count; i++) {
        json_object(NULL);
        json_integer("pid", engines[i].pid);
        json_string("name", engines[i].name);
        json_integer("busy_threads", engines[i].busy_threads);
        json_real("load", engines[i].load);
        json_cpus("cpus", &engines[i].cpus);
        json_end();
    }
    json_end();
    json_end();
}

static void print_text(void) {
    for (size_t i = 0; i < engine_count; i++)
        printf("%s (pid %d): %d busy thread%s, using %.1f CPUs\n", cli_safe(engines[i].name),
               engines[i].pid, engines[i].busy_threads, text_plural(engines[i].busy_threads),
               engines[i].load);
    for (size_t i = 0; i < findings.count; i++) {
        const struct finding *finding = &findings.list[i];
        printf("%s%zu. %s%s%s", i || engine_count ? "\n" : "", i + 1, cli_colour("1"), finding->id,
               cli_colour("0"));
        printf(engine_count > 1 && finding->pid ? " (pid %d)\n" : "\n", finding->pid);
        cli_wrap(finding->evidence, printf("   "), 3);
        cli_wrap(finding->advice, printf("   "), 3);
        printf("     %s\n", finding->fix);
    }
    if (!findings.count)
        puts("\nNothing is wrong: the busy threads get their CPUs. Whether another count or\n"
             "placement is faster still, placectl tune can measure.");
}

static int run(int argc, char **argv) {
    static const struct option options[] = {{"json", no_argument, NULL, 'j'}, CLI_OPTIONS_END};
    bool json = false;
    while (cli_option(argc, argv, options, false) != -1)
        json = true;
    pid_t pid = optind < argc ? target_find(argv[optind++], TARGET_ANY) : 0;
    cli_no_more_arguments(argc, argv);
    struct survey *survey = survey_open(cli_settings(), NULL);
    survey_read(survey);
    if (pid) {
        tasks_demand_process(&(struct task){0}, pid);
        engines[engine_count++].pid = pid;
    } else {
        find_engines();
    }

    observe(&system_symptoms, engines, engine_count, survey);
    if (pid && !engines->pid)
        cli_fail(EXIT_FAILURE, "process %d has ended", pid);
    if (!pid)
        keep_busy_engines();
    for (size_t i = 0; i < engine_count; i++)
        findings_add_engine(&findings, &system_symptoms, &engines[i]);
    if (!engine_count)
        findings_add_engine(&findings, &system_symptoms, NULL);
    findings_add_machine(&findings, &system_symptoms);
    (json ? print_json : print_text)();
    return EXIT_SUCCESS;
}

const struct command command_doctor = {"doctor", "say what slows a running engine", help, run};
