#include "shim/ctl/common/cli.h"
#include "shim/ctl/common/json.h"
#include "shim/ctl/process/engine.h"
#include "shim/ctl/process/processes.h"
#include "shim/ctl/process/target.h"
#include "shim/ctl/status/thread_table.h"

#include <stdlib.h>

static const char help[] =
    "Usage: placectl status [PID] [--all] [--json]\n"
    "Shows each thread of a placed process: its role and why, its CPUs, its load and\n"
    "run-queue wait over the last sweep, its preemptions so far, and its call site.\n"
    "With no PID, lists your processes that run under libplace.\n"
    "\n"
    "  --all  a row for each thread, in place of one for threads that are alike\n"
    "\n"
    "Examples:\n"
    "  placectl status\n"
    "  placectl status 4242 --json\n"
    "  PLACE_RULES=heavy:site=engine+0x1a40.9f03c2 placectl run -- ./engine\n";

static void print_json_thread(const struct engine *engine, const struct engine_thread *thread) {
    json_object(NULL);
    json_integer("tid", thread->task.tid);
    json_string("name", thread->task.name);
    json_string("role", thread->role);
    json_string("why", thread->why);
    json_string("site", thread->site);
    json_string("symbol", engine_symbol(engine, thread));
    json_bool("heavy", thread->heavy);
    json_bool("moved", thread->moved);
    json_real("load", thread->load);
    json_real("wait", thread->wait);
    json_integer("preemptions", thread->task.preemptions);
    json_cpus("cpus", &thread->task.cpus);
    json_end();
}

static void print_json(const struct engine *engine) {
    json_object(NULL);
    json_integer("pid", engine->pid);
    json_bool("enabled", engine->enabled);
    json_bool("engine", engine->is_engine);
    if (engine->team.runtime) {
        json_object("team");
        json_string("runtime", engine->team.runtime);
        json_integer("asked", engine->team.asked);
        json_integer("now", engine->team.now);
        json_string("why", engine->team.why);
        json_end();
    }
    json_array("threads");
    for (size_t i = 0; i < engine->count; i++)
        print_json_thread(engine, &engine->threads[i]);
    json_end();
    json_end();
}

static void print_text(const struct engine *engine, bool all) {
    printf("process %d: placement is %s%s\n", engine->pid, engine->enabled ? "on" : "off",
           engine->is_engine ? "" : "; not an engine yet, so nothing is moved");
    if (engine->team.runtime) {
        char *line = cli_format("%d of the %d thread%s that %s asked for (%s)", engine->team.now,
                                engine->team.asked, text_plural(engine->team.asked),
                                cli_safe(engine->team.runtime), cli_safe(engine->team.why));
        cli_wrap(line, printf("team: "), 6);
        free(line);
    }
    thread_table_print(engine, !all);
}

static void print_process(const struct engine *engine, const struct task *main, bool json,
                          bool first) {
    if (json) {
        json_object(NULL);
        json_integer("pid", engine->pid);
        json_string("name", main->name);
        json_bool("enabled", engine->enabled);
        json_bool("engine", engine->is_engine);
        json_end();
        return;
    }
    if (first)
        puts("    PID  NAME             PLACEMENT  ENGINE   ARGUMENTS");
    char **words = processes_words(engine->pid, "cmdline");
    char *arguments = cli_quote(words + (*words != NULL));
    printf("%7d  %-15s  %-9s  %-7s  ", engine->pid, cli_safe(main->name),
           engine->enabled ? "on" : "off", engine->is_engine ? "yes" : "not yet");
    cli_print_cut(arguments, SCREEN_WIDTH - 46);
    free(arguments);
}

static void list_processes(bool json) {
    size_t count, found = 0;
    pid_t *pids = tasks_list("/proc", &count);
    if (json) {
        json_object(NULL);
        json_array("processes");
    }
    for (size_t i = 0; i < count; i++) {
        struct engine engine;
        struct task main;
        if (!tasks_read(&main, pids[i], pids[i]) || main.state == 'T' ||
            !engine_ask(&engine, pids[i], "state"))
            continue;
        print_process(&engine, &main, json, !found++);
        engine_free(&engine);
    }
    if (json) {
        json_end();
        json_end();
    } else if (!found) {
        puts("No process of yours runs under libplace. placectl doctor looks at any engine.");
    }
    free(pids);
}

static int run(int argc, char **argv) {
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'}, {"all", no_argument, NULL, 'a'}, CLI_OPTIONS_END};
    bool json = false, all = false;
    for (int option; (option = cli_option(argc, argv, options, false)) != -1;)
        *(option == 'j' ? &json : &all) = true;
    if (optind == argc) {
        list_processes(json);
        return EXIT_SUCCESS;
    }
    pid_t pid = target_find(argv[optind++], TARGET_PLACED);
    cli_no_more_arguments(argc, argv);
    struct engine engine;
    engine_demand(&engine, pid, "status");
    if (json)
        print_json(&engine);
    else
        print_text(&engine, all);
    engine_free(&engine);
    return EXIT_SUCCESS;
}

const struct command command_status = {"status", "show each thread's role, CPUs and load", help,
                                       run};
