#include "shim/ctl/common/cli.h"
#include "shim/ctl/common/json.h"
#include "shim/ctl/doctor/findings.h"
#include "shim/ctl/doctor/observe.h"
#include "shim/ctl/process/target.h"
#include "shim/ctl/process/tasks.h"

#include <stdlib.h>

static const char help[] =
    "Usage: placectl doctor [PID] [--json]\n"
    "Watches an engine for two seconds, and says what slows it, worst first, with a\n"
    "command to try for each. Run it while the engine serves a request. With no PID,\n"
    "looks at this machine and its busy engines, those in containers too. It needs\n"
    "no library in the engine, and changes nothing. In a command that it gives,\n"
    "COMMAND stands for the engine's own.\n"
    "\n"
    "Examples:\n"
    "  placectl doctor\n"
    "  placectl doctor ollama\n"
    "  placectl doctor 4242 --json\n";

static const struct engine_symptoms **engines;
static size_t engine_count;
static struct findings findings;

/* A process that leaves most of the work to its children stands for them, as ollama's server does.
 */
static void choose_engines(const struct observation *seen, pid_t pid) {
    const struct engine_symptoms *given = NULL;
    double children_load = 0;
    engines = cli_alloc(seen->count * sizeof(struct engine_symptoms *));
    for (struct engine_symptoms *engine = seen->engines; engine < seen->engines + seen->count;
         engine++) {
        given = engine->process.pid == pid ? engine : given;
        if (symptoms_are_idle(engine) || (pid && engine->process.stat.parent != pid))
            continue;
        engines[engine_count++] = engine;
        children_load += engine->load;
    }
    if (pid && !given)
        cli_fail(EXIT_FAILURE, "process %d has ended", pid);
    if (given &&
        (!engine_count || (!symptoms_are_idle(given) && 2 * given->load > children_load))) {
        engines[0] = given;
        engine_count = 1;
    }
}

static void print_json(void) {
    json_object(NULL);
    json_array("findings");
    for (const struct finding *it = findings.list; it < findings.list + findings.count; it++) {
        json_object(NULL);
        json_string("id", it->id);
        json_integer("pid", it->pid);
        json_string("evidence", it->evidence);
        json_string("advice", it->remedy.advice);
        json_string("fix", it->remedy.fix);
        json_array("pids");
        for (size_t i = 0; i < engine_count; i++)
            if (engines[i]->process.service == it->service)
                json_integer(NULL, engines[i]->process.pid);
        json_end();
        json_end();
    }
    json_end();
    json_array("engines");
    for (size_t i = 0; i < engine_count; i++) {
        json_object(NULL);
        json_integer("pid", engines[i]->process.pid);
        json_string("name", engines[i]->process.stat.name);
        json_integer("busy_threads", engines[i]->busy_threads);
        json_real("load", engines[i]->load);
        json_cpus("cpus", &engines[i]->cpus);
        json_string("runtime", engines[i]->runtime ? runtime_table[engines[i]->runtime].name : "");
        json_string("container", engines[i]->process.container);
        json_string("pod", engines[i]->process.pod);
        json_end();
    }
    json_end();
    json_end();
}

/* One line for a service, at its first worker. */
static void print_service(size_t first) {
    const struct snapshot *process = &engines[first]->process;
    int workers = 0, threads = 0;
    double load = 0;
    for (size_t i = 0; i < engine_count; i++) {
        if (engines[i]->process.service != process->service)
            continue;
        if (i < first)
            return;
        workers++;
        threads += engines[i]->busy_threads;
        load += engines[i]->load;
    }
    char *place = snapshot_place(process);
    printf("%s (pid %d", cli_safe(process->stat.name), process->pid);
    if (workers > 1)
        printf(" and %d more worker%s", workers - 1, text_plural(workers - 1));
    printf("): %d busy thread%s, using %.1f CPUs\n", threads, text_plural(threads), load);
    if (*place)
        printf("  in %s\n", place);
    free(place);
}

static void print_text(void) {
    for (size_t i = 0; i < engine_count; i++)
        print_service(i);
    for (size_t i = 0; i < findings.count; i++) {
        const struct finding *finding = &findings.list[i];
        printf("%s%zu. %s%s%s", i || engine_count ? "\n" : "", i + 1, cli_colour("1"), finding->id,
               cli_colour("0"));
        printf(engine_count > 1 && finding->pid ? " (pid %d)\n" : "\n", finding->pid);
        cli_wrap(finding->evidence, printf("   "), 3);
        cli_wrap(finding->remedy.advice, printf("   "), 3);
        printf("     %s\n", finding->remedy.fix);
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
    if (pid)
        tasks_demand_process(&(struct task){0}, pid);

    const struct observation *seen = observe(pid, LOOK_CLOSE);
    choose_engines(seen, pid);
    for (size_t i = 0; i < seen->count; i++)
        if (!pid || seen->engines[i].process.pid == pid ||
            seen->engines[i].process.stat.parent == pid)
            findings_add_service(&findings, &seen->engines[i]);
    bool has_idle_workers = findings.count; /* which say more than that nothing is busy */
    for (size_t i = 0; i < engine_count; i++)
        if (!has_idle_workers || !symptoms_are_idle(engines[i]))
            findings_add_engine(&findings, &seen->system, engines[i]);
    if (!engine_count && !has_idle_workers)
        findings_add_engine(&findings, &seen->system, NULL);
    findings_add_machine(&findings, &seen->system);
    (json ? print_json : print_text)();
    return EXIT_SUCCESS;
}

const struct command command_doctor = {"doctor", "say what slows a running engine", help, run};
