#include "shim/ctl/common/cli.h"
#include "shim/ctl/process/client.h"
#include "shim/ctl/process/engine.h"
#include "shim/ctl/process/target.h"

#include <stdlib.h>

static const char help[] =
    "Usage: placectl set PID [NAME=VALUE]...\n"
    "Changes settings in an engine that runs under libplace: all of them, or, if one\n"
    "is wrong, none. With no NAME=VALUE, lists the settings that can be changed.\n"
    "\n"
    "Examples:\n"
    "  placectl set llama-server PLACE_THREADS=6\n"
    "  placectl set 4242 PLACE_HOST_CPUS=off PLACE_WORKER_CPUS=off\n";

/* Here as well as in the engine, so that a wrong setting is a usage error. */
static bool check(const char *assignment) {
    static struct settings scratch;
    char cause[300], *copy = cli_format("%s", assignment);
    struct text fault = TEXT(cause);
    scratch.threads_mode = MODE_OFF;
    if (!settings_change(&scratch, copy, &fault))
        cli_fail(EXIT_USAGE, "%s", cause);
    free(copy);
    return scratch.threads_mode;
}

static int run(int argc, char **argv) {
    static const struct option options[] = {CLI_OPTIONS_END};
    while (cli_option(argc, argv, options, false) != -1)
        continue;
    bool sets_threads = false;
    for (int i = optind + 1; i < argc; i++)
        sets_threads |= check(argv[i]);
    pid_t pid = target_find(argv[optind++], TARGET_PLACED);

    struct engine engine;
    if (optind == argc) {
        engine_demand(&engine, pid, "state");
        for (const char *const *setting = engine.settings; *setting; setting++)
            puts(cli_safe(*setting));
    } else if (!engine_set(&engine, pid, (const char *const *)argv + optind)) {
        cli_fail(EXIT_FAILURE, "%s", client_fault());
    } else if (!engine.enabled) {
        cli_warn("placement is off in process %d; placectl on %d switches it on", pid, pid);
    } else if (sets_threads && !engine.team.live) {
        cli_warn("no runtime that can be resized has computed in process %d, so PLACE_THREADS has "
                 "no effect so far",
                 pid);
    }
    engine_free(&engine);
    return EXIT_SUCCESS;
}

const struct command command_set = {"set", "change settings in a running engine", help, run};
