/* One run of the command that is being measured, and the tools to start and wait for a child. */
#pragma once

#include "shim/ctl/measure/load_report.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct trial_options {
    void (*prepare)(void); /* called in the engine's process before it starts; may be NULL */
    /* Given the process that the engine descends from. For a command this is called now and then,
     * which disturbs the run. For a server it is called after the run. It may be NULL. */
    void (*watch)(pid_t root);
    int64_t deadline; /* the time at which the run is ended; 0 for none */
    int64_t limit;    /* how long the command itself may run; 0 for no limit */
    bool may_fail;    /* neither its exit status nor a failed request is an error */
};

struct trial {
    double seconds;        /* that the command ran */
    double server_seconds; /* of CPU time that a server used meanwhile; 0 without one */
    char *output;          /* stdout and stderr together; the caller frees it */
    struct load_report load;
    bool timed_out;
    int signal; /* that interrupted placectl; else 0 */
};

/* From now on a signal that would end placectl ends the command, and is told by trial_run. */
void trial_catch_signals(void);
/* Exits with a message if the command fails, or reports that a request has failed. */
struct trial trial_run(char **command, struct trial_options options);

/* Sleeps for at most `span`, or until a child ends. Returns false if the trial has to end, because
 * of a signal or the deadline, and notes which. */
bool trial_pause(struct trial *trial, int64_t span, int64_t deadline);
/* A file for a child's output. Reading a pipe would wake us, on the CPUs that are being measured.
 */
int trial_open_output(void);
/* Turns a forked child into the command, in a process group of its own. */
_Noreturn void trial_become(char **command, void (*prepare)(void), int output);
/* Prints the last lines of that file on stderr. */
void trial_show_output(int output);
/* "failed with exit status 3", or the like, for a status from waitpid. */
const char *trial_describe_status(int status);
