#include "shim/ctl/common/cli.h"
#include "shim/ctl/process/engine.h"
#include "shim/ctl/process/target.h"

#include <stdlib.h>

static const char help[] =
    "Usage: placectl on PID\n"
    "       placectl off PID\n"
    "Switches placement in a running process, and returns once the masks are set.\n"
    "off gives each thread the mask that it would have had without libplace, and the\n"
    "engine its own thread count from its next step on. If the process has\n"
    "PLACE_THREADS and the _CPUS variables off, on means PLACE_AUX_CPUS=auto.\n"
    "\n"
    "Examples:\n"
    "  placectl off 4242\n"
    "  placectl on 4242\n";

static int run(int argc, char **argv) {
    static const struct option options[] = {CLI_OPTIONS_END};
    while (cli_option(argc, argv, options, false) != -1)
        continue;
    pid_t pid = target_find(argv[optind++], TARGET_PLACED);
    cli_no_more_arguments(argc, argv);
    engine_switch(pid, cli_command == &command_on);
    return EXIT_SUCCESS;
}

const struct command command_on = {"on", "switch placement on in a running process", help, run};
const struct command command_off = {"off", "switch it off, and give the masks back", help, run};
