#include "shim/ctl/common/cli.h"

#include <stdlib.h>
#include <string.h>

static const struct command *const commands[] = {
    &command_doctor, &command_run,   &command_attach,  &command_tune,   &command_ab,
    &command_status, &command_top,   &command_metrics, &command_set,    &command_on,
    &command_off,    &command_trace, &command_plan,    &command_capture};

static void usage(FILE *to) {
    fputs("Usage: placectl COMMAND [OPTION]...\n"
          "Finds what slows an inference engine, sizes and places its threads, and measures\n"
          "what that gains. Where a command takes a PID, a process name will do.\n\n",
          to);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(to, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nExamples:\n"
          "  placectl doctor\n"
          "  placectl run -- llama-server -m model.gguf\n"
          "  placectl tune --help\n",
          to);
}

static int dispatch(int argc, char **argv) {
    if (argc < 2) {
        usage(stderr);
        return EXIT_USAGE;
    }
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
        usage(stdout);
        return EXIT_SUCCESS;
    }
    if (!strcmp(argv[1], "--version")) {
        puts("placectl " PLACE_VERSION);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        cli_command = commands[i];
        if (!strcmp(argv[1], cli_command->name))
            return cli_command->run(argc - 1, argv + 1);
    }
    cli_fail(EXIT_USAGE, "unknown command '%s'; see placectl --help", cli_safe(argv[1]));
}

int main(int argc, char **argv) {
    int status = dispatch(argc, argv);
    if (fflush(stdout) || ferror(stdout))
        cli_fail(EXIT_FAILURE, "cannot write the output: %m");
    return status;
}
