/* What every command shares: options, errors, memory and terminal output. */
#pragma once

#include "plan/settings/settings.h"

#include <getopt.h>
#include <stdio.h>
#include <sys/types.h>

enum { EXIT_USAGE = 2, SCREEN_WIDTH = 80 };

struct command {
    const char *name, *summary, *help;
    int (*run)(int argc, char **argv);
};
extern const struct command command_plan, command_capture, command_run, command_status, command_on,
    command_off, command_trace, command_ab, command_doctor, command_attach, command_set,
    command_tune, command_top, command_metrics;

/* The command that is running, for --help and for errors. */
extern const struct command *cli_command;

#define CLI_OPTIONS_END                                                                            \
    {"help", no_argument, NULL, 'h'}, {                                                            \
        0                                                                                          \
    }
/* The next option, or -1. Deals with --help and with wrong options itself. If `command_follows`,
 * the options end at the first other word. */
int cli_option(int argc, char **argv, const struct option *options, bool command_follows);
void cli_no_more_arguments(int argc, char **argv);
/* The value of an option that gives seconds, in nanoseconds. */
int64_t cli_seconds(const char *option, const char *word);

void cli_warn(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void cli_fail(int status, const char *format, ...) PRINTF_LIKE(2);

/* The PLACE_ variables, with unset _CPUS variables as auto. Exits if one is wrong. */
struct settings *cli_settings(void);
void cli_complain(const char *line);
/* The CPUs that placectl itself may use. */
bool cli_own_cpus(struct cpuset *cpus);

/* Zeroed memory, and a formatted string; both exit if there is none. */
void *cli_alloc(size_t size);
char *cli_format(const char *format, ...) PRINTF_LIKE(1);
/* Makes room for one more item in an array of `count`. */
void *cli_grow(void *items, size_t count, size_t size);

/* Outside text made safe for a terminal, and a set as a LIST. Good for the next few calls. */
const char *cli_safe(const char *raw);
const char *cli_cpus(const struct cpuset *cpus);

/* The program in the first word of a command line, as cli_safe gives it. It is all of a command
 * that may be shown or stored: arguments hold secrets, and setproctitle puts them into this word.
 */
const char *cli_program(const char *word);
/* Words as a shell would read them back, and safe for a terminal. The caller frees the result. */
char *cli_quote(char *const *words);

/* The escape sequence for an SGR code, or nothing where stdout takes no colour. */
const char *cli_colour(const char *code);
/* Prints a line, cut to `width` bytes. */
void cli_print_cut(const char *line, int width);
/* Prints words and LISTs from `column` on, breaking lines to `indent`, and ends the line. */
void cli_wrap(const char *words, int column, int indent);
