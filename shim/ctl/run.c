#include "shim/ctl/common/cli.h"
#include "shim/ctl/common/preload.h"
#include "shim/ctl/common/profile.h"

#include <errno.h>
#include <unistd.h>

static const char help[] =
    "Usage: placectl run [--profile FILE] -- COMMAND [ARGUMENT]...\n"
    "Becomes COMMAND, with libplace preloaded. It sets PLACE_DEFAULT=auto unless that\n"
    "is set, so PLACE_THREADS, PLACE_WAIT, PLACE_AUX_CPUS, PLACE_HOST_CPUS and\n"
    "PLACE_WORKER_CPUS are auto unless you set them. It adds to LD_PRELOAD and\n"
    "ASAN_OPTIONS, which keep what they have.\n"
    "\n"
    "  --profile FILE  take settings from FILE, as tune --save writes it; variables\n"
    "                  in the environment win\n"
    "\n"
    "Examples:\n"
    "  placectl run -- llama-server -m model.gguf\n"
    "  PLACE_THREADS=4 placectl run -- ollama serve\n"
    "  PLACE_HOST_CPUS=off PLACE_LOG=info placectl run -- python3 serve.py\n";

static int run(int argc, char **argv) {
    static const struct option options[] = {{"profile", required_argument, NULL, 'p'},
                                            CLI_OPTIONS_END};
    const char *profile = NULL;
    while (cli_option(argc, argv, options, true) != -1)
        profile = optarg;
    if (optind == argc)
        cli_fail(EXIT_USAGE, "run needs a command; see placectl run --help");
    if (profile)
        profile_load(profile, argv[optind]);
    preload_check(argv[optind]);
    preload_add_library();
    preload_default_to_auto();
    execvp(argv[optind], argv + optind);
    /* A shell's statuses for these. */
    cli_fail(errno == ENOENT ? 127 : 126, "cannot run %s: %m", cli_safe(argv[optind]));
}

const struct command command_run = {"run", "run a command under the library", help, run};
