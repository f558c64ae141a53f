/* The engine that ab and tune measure, in one of three forms: a command that is started for each
 * run, a server that is started for each run of a load command, or a live service and a command
 * that loads it. These functions exit with a message on any error. */
#pragma once

#include "shim/ctl/measure/candidates.h"
#include "shim/ctl/measure/trial.h"

#define SUBJECT_OPTIONS                                                                            \
    {"pid", required_argument, NULL, 'p'}, {"serve", required_argument, NULL, 'S'}, {              \
        "port", required_argument, NULL, 'P'                                                       \
    }
#define SUBJECT_HELP                                                                               \
    "  --serve COMMAND    start this server with a shell for each run, and stop it\n"              \
    "  --port N           the port on which that server listens, on loopback\n"                    \
    "  --pid PID          use a running service that has libplace, and its workers\n"

/* Returns false if the option is none of SUBJECT_OPTIONS. */
bool subject_take_option(int option);
/* Follows the options. A live service gets its settings back however placectl ends. */
void subject_open(char **command);
bool subject_is_server(void);
/* The processes of a live service, up to a 0. In the other forms there are none. */
const pid_t *subject_pids(void);

/* Runs the command once, with libplace on or off. `settings` are NAME=VALUE words up to a NULL, and
 * may be NULL themselves. `options.prepare` is not used. */
struct trial subject_run(bool on, const char *const *settings, struct trial_options options);
/* Leaves a live service as it would be in such a run. */
void subject_keep(bool on, const char *const *settings);
/* Fills in what tune can search. Call it after a first run: by then a live engine has computed, and
 * its threads show their own masks. */
void subject_survey(struct search_space *space);
/* The program that starts the engine, or NULL if that cannot be told. */
const char *subject_program(void);
