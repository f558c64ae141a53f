#include "shim/ctl/common/cli.h"
#include "shim/ctl/common/engine.h"

#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: placectl status [PID] [--json]\n"
    "Shows each thread of a placed process: its role and why, its CPUs, its load and\n"
    "run-queue wait over the last sweep, its preemptions so far, and its call site.\n"
    "With no PID, lists your processes that run under libplace.\n"
    "\n"
    "Examples:\n"
    "  placectl status\n"
    "  placectl status 4242 --json\n"
    "  PLACE_RULES=heavy:site=engine+0x1a40.9f03c2 placectl run -- ./engine\n";

static void print_json(const struct engine *engine) {
    printf("{\n  \"pid\": %d,\n  \"enabled\": %s,\n  \"engine\": %s,\n", engine->pid,
           cli_json_bool(engine->enabled), cli_json_bool(engine->is_engine));
    if (engine->team.runtime) {
        printf("  \"team\": {\"asked\": %d, \"now\": %d", engine->team.asked, engine->team.now);
        cli_json_member("runtime", engine->team.runtime);
        cli_json_member("why", engine->team.why);
        puts("},");
    }
    puts("  \"threads\": [");
    for (size_t i = 0; i < engine->count; i++) {
        const struct engine_thread *thread = &engine->threads[i];
        printf("    {\"tid\": %d", thread->task.tid);
        cli_json_member("name", thread->task.name);
        cli_json_member("role", thread->role);
        cli_json_member("why", thread->why);
        cli_json_member("site", thread->site);
        cli_json_member("symbol", engine_symbol(engine, thread));
        printf(", \"heavy\": %s, \"load\": %.3f, \"wait\": %.3f, \"preemptions\": %lld, \"cpus\": ",
               cli_json_bool(thread->heavy), thread->load, thread->wait,
               (long long)thread->task.preemptions);
        cli_json_cpus(&thread->task.cpus);
        printf("}%s\n", i + 1 < engine->count ? "," : "");
    }
    puts("  ]\n}");
}

static int widen(int width, const char *text) {
    return (int)strlen(text) > width ? (int)strlen(text) : width;
}

static void print_table(const struct engine *engine) {
    int name = 4, cpus = 4, why = 3;
    for (size_t i = 0; i < engine->count; i++) {
        name = widen(name, cli_safe(engine->threads[i].task.name));
        cpus = widen(cpus, cli_cpus(&engine->threads[i].task.cpus));
        why = widen(why, engine->threads[i].why);
    }
    printf("process %d: placement is %s%s\n", engine->pid, engine->enabled ? "on" : "off",
           engine->is_engine ? "" : "; not an engine yet, so nothing is moved");
    if (engine->team.runtime)
        printf("team: %d of the %d thread%s that %s asked for (%s)\n", engine->team.now,
               engine->team.asked, engine->team.asked == 1 ? "" : "s",
               cli_safe(engine->team.runtime), cli_safe(engine->team.why));
    printf("%s%7s  %-*s  %-6s  %-*s  LOAD  WAIT  PREEMPTED  %-*s  SITE%s\n", cli_colour("1"), "TID",
           name, "NAME", "ROLE", cpus, "CPUS", why, "WHY", cli_colour("0"));
    for (size_t i = 0; i < engine->count; i++) {
        const struct engine_thread *thread = &engine->threads[i];
        const char *symbol = engine_symbol(engine, thread);
        printf("%7d  %-*s  %-6s  %-*s  %3.0f%%  %3.0f%%  %9lld  %-*s  %s", thread->task.tid, name,
               cli_safe(thread->task.name), cli_safe(thread->role), cpus,
               cli_cpus(&thread->task.cpus), 100 * thread->load, 100 * thread->wait,
               (long long)thread->task.preemptions, why, cli_safe(thread->why),
               cli_safe(thread->site));
        printf(*symbol ? " (%.60s)\n" : "%s\n", cli_safe(symbol));
    }
}

static void print_process(const struct engine *engine, const struct task *main, bool json,
                          bool first) {
    if (json) {
        printf("%s\n  {\"pid\": %d", first ? "" : ",", engine->pid);
        cli_json_member("name", main->name);
        printf(", \"enabled\": %s, \"engine\": %s}", cli_json_bool(engine->enabled),
               cli_json_bool(engine->is_engine));
        return;
    }
    if (first)
        puts("    PID  NAME             PLACEMENT  ENGINE");
    printf("%7d  %-15s  %-9s  %s\n", engine->pid, cli_safe(main->name),
           engine->enabled ? "on" : "off", engine->is_engine ? "yes" : "not yet");
}

static void list_processes(bool json) {
    size_t count, found = 0;
    pid_t *pids = tasks_list("/proc", &count);
    fputs(json ? "{\"processes\": [" : "", stdout);
    for (size_t i = 0; i < count; i++) {
        struct engine engine;
        struct task main;
        if (!tasks_read(&main, pids[i], pids[i]) || main.state == 'T' ||
            !engine_ask(&engine, pids[i], "state"))
            continue;
        print_process(&engine, &main, json, !found++);
        engine_free(&engine);
    }
    fputs(json ? "\n]}\n" : found ? "" : "No process of yours runs under libplace.\n", stdout);
    free(pids);
}

static int run(int argc, char **argv) {
    static const struct option options[] = {{"json", no_argument, NULL, 'j'}, CLI_OPTIONS_END};
    bool json = false;
    while (cli_option(argc, argv, options, false) != -1)
        json = true;
    if (optind == argc) {
        list_processes(json);
        return EXIT_SUCCESS;
    }
    pid_t pid = cli_pid(argv[optind++]);
    cli_no_more_arguments(argc, argv);
    struct engine engine;
    engine_demand(&engine, pid, "status");
    (json ? print_json : print_table)(&engine);
    engine_free(&engine);
    return EXIT_SUCCESS;
}

const struct command command_status = {"status", "show each thread's role, CPUs and load", help,
                                       run};
