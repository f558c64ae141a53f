#include "shim/ctl/common/cli.h"
#include "shim/ctl/process/client.h"
#include "shim/ctl/process/engine.h"
#include "shim/ctl/process/target.h"

#include <stdlib.h>

static const char help[] =
    "Usage: placectl set [--all] PID [NAME=VALUE]...\n"
    "Changes settings in an engine that runs under libplace: all of them, or, if one\n"
    "is wrong, none. With no NAME=VALUE, lists the settings that can be changed.\n"
    "\n"
    "  --all  every process of that name or PID, and all that they have started. For\n"
    "         a master with several workers, this is the default\n"
    "\n"
    "Examples:\n"
    "  placectl set llama-server PLACE_THREADS=6\n"
    "  placectl set 4242 PLACE_HOST_CPUS=off PLACE_WORKER_CPUS=off\n";

/* Here as well as in the engine, so that a wrong setting is a usage error. */
static void check(struct settings *wanted, const char *assignment) {
    char cause[300], *copy = cli_format("%s", assignment);
    struct text fault = TEXT(cause);
    if (!settings_change(wanted, copy, &fault))
        cli_fail(EXIT_USAGE, "%s", cause);
    free(copy);
}

static void list_settings(pid_t pid) {
    struct engine engine;
    engine_demand(&engine, pid, "state");
    for (const char *const *setting = engine.settings; *setting; setting++)
        puts(cli_safe(*setting));
    engine_free(&engine);
}

static bool change(pid_t pid, char **assignments, const struct settings *wanted) {
    struct engine engine;
    bool done = engine_set(&engine, pid, (const char *const *)assignments);
    if (!done)
        cli_warn("%s", client_fault());
    else if (!engine.enabled)
        cli_warn("libplace is off in process %d; placectl on %d switches it on", pid, pid);
    else if (wanted->threads_mode && !engine_live_team(&engine))
        cli_warn("no runtime that can be resized has computed in process %d, so PLACE_THREADS has "
                 "no effect so far",
                 pid);
    else if (wanted->wait && !engine_waits_live(&engine))
        cli_warn("no runtime whose waiting can change has computed in process %d, so PLACE_WAIT "
                 "has no effect so far",
                 pid);
    engine_free(&engine);
    return done;
}

static int run(int argc, char **argv) {
    static const struct option options[] = {{"all", no_argument, NULL, 'a'}, CLI_OPTIONS_END};
    static struct settings wanted;
    bool all = false, failed = false;
    while (cli_option(argc, argv, options, false) != -1)
        all = true;
    for (int i = optind + 1; i < argc; i++)
        check(&wanted, argv[i]);
    pid_t *pids = target_find_service(argv[optind++], all);
    for (const pid_t *pid = pids; *pid; pid++) {
        if (optind == argc && pids[1])
            printf("# process %d\n", *pid);
        if (optind == argc)
            list_settings(*pid);
        else
            failed |= !change(*pid, argv + optind, &wanted);
    }
    free(pids);
    return failed;
}

const struct command command_set = {"set", "change settings in a running engine", help, run};
