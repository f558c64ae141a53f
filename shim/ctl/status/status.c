#include "shim/ctl/common/cli.h"
#include "shim/ctl/common/json.h"
#include "shim/ctl/process/snapshot.h"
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

static void print_json_team(const char *name, const struct engine_team *team) {
    json_object(name);
    json_string("runtime", team->runtime);
    json_integer("asked", team->asked);
    json_integer("now", team->now);
    json_integer("width", team->width);
    json_string("wait", team->wait);
    json_object("levers");
    json_string("count", runtime_lever_name(team->levers.count));
    json_string("wait", runtime_lever_name(team->levers.wait));
    json_string("width", runtime_lever_name(team->levers.width));
    json_end();
    json_string("why", team->why);
    json_end();
}

static void print_json(const struct engine *engine) {
    json_object(NULL);
    json_integer("pid", engine->pid);
    json_bool("enabled", engine->enabled);
    json_bool("engine", engine->is_engine);
    if (engine->team_count)
        print_json_team("team", engine->teams);
    json_array("teams");
    for (size_t i = 0; i < engine->team_count; i++)
        print_json_team(NULL, &engine->teams[i]);
    json_end();
    json_array("threads");
    for (size_t i = 0; i < engine->count; i++)
        print_json_thread(engine, &engine->threads[i]);
    json_end();
    json_end();
}

static void print_text(const struct engine *engine, bool all) {
    printf("process %d: libplace is %s%s\n", engine->pid, engine->enabled ? "on" : "off",
           engine->is_engine ? "" : "; not an engine yet, so nothing is moved");
    for (size_t i = 0; i < engine->team_count; i++) {
        const struct engine_team *team = &engine->teams[i];
        char *line = cli_format("%d of the %d thread%s that %s asked for (%s); waiting: %s",
                                team->width, team->unfitted, text_plural(team->unfitted),
                                cli_safe(team->runtime), cli_safe(team->why), cli_safe(team->wait));
        cli_wrap(line, printf("team: "), 6);
        free(line);
    }
    thread_table_print(engine, !all);
}

static void print_process(const struct snapshot *process, bool json, bool first) {
    const struct engine *engine = &process->library;
    if (json) {
        json_object(NULL);
        json_integer("pid", engine->pid);
        json_string("name", process->stat.name);
        json_bool("enabled", engine->enabled);
        json_bool("engine", engine->is_engine);
        json_end();
        return;
    }
    if (first)
        puts("    PID  NAME             LIBPLACE   ENGINE   RUNTIME");
    enum runtime_id runtime = snapshot_busiest(process);
    printf("%7d  %-15s  %-9s  %-7s  %s\n", engine->pid, cli_safe(process->stat.name),
           engine->enabled ? "on" : "off", engine->is_engine ? "yes" : "not yet",
           runtime ? runtime_table[runtime].name : "-");
}

static void list_processes(bool json) {
    size_t found = 0;
    struct snapshots all = snapshots_take(0);
    if (json) {
        json_object(NULL);
        json_array("processes");
    }
    for (size_t i = 0; i < all.count; i++) {
        if (all.list[i].library.answer)
            print_process(&all.list[i], json, !found++);
        engine_free(&all.list[i].library);
    }
    if (json) {
        json_end();
        json_end();
    } else if (!found) {
        puts("No process of yours runs under libplace. placectl doctor looks at any engine.");
    }
    free(all.list);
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
