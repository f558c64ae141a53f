#include "shim/ctl/common/cli.h"
#include "shim/ctl/process/engine.h"
#include "shim/ctl/process/target.h"

#include <stdlib.h>

static const char help[] =
    "Usage: placectl on [--all] PID\n"
    "       placectl off [--all] PID\n"
    "Switches libplace in a running process, and returns once that has taken effect.\n"
    "off gives each thread the mask that it would have had without libplace, each\n"
    "call its full width, and idle workers their own waiting. A count or a waiting\n"
    "that was set as a pool started stays until a restart.\n"
    "If the process has every setting off, on means PLACE_AUX_CPUS=auto.\n"
    "\n"
    "  --all  every process of that name or PID, and all that they have started. For\n"
    "         a master with several workers, this is the default\n"
    "\n"
    "Examples:\n"
    "  placectl off 4242\n"
    "  placectl on --all gunicorn\n";

static int run(int argc, char **argv) {
    static const struct option options[] = {{"all", no_argument, NULL, 'a'}, CLI_OPTIONS_END};
    bool all = false, failed = false;
    while (cli_option(argc, argv, options, false) != -1)
        all = true;
    pid_t *pids = target_find_service(argv[optind++], all);
    cli_no_more_arguments(argc, argv);
    for (const pid_t *pid = pids; *pid; pid++)
        failed |= !engine_switch(*pid, cli_command == &command_on);
    free(pids);
    return failed;
}

const struct command command_on = {"on", "switch libplace on in a running process", help, run};
const struct command command_off = {"off", "switch it off again", help, run};
