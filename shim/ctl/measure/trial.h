/* One run of the command that is being measured. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct trial_options {
    void (*prepare)(void);      /* called in the child; may be NULL */
    void (*watch)(pid_t group); /* called now and then, which disturbs the run; may be NULL */
    int64_t deadline;           /* at which the run is ended; 0 for none */
};

struct trial {
    double seconds;
    char *output; /* stdout and stderr together; the caller frees it */
    bool timed_out;
    int signal; /* that interrupted placectl; else 0 */
};

/* From now on a signal that would end placectl ends the command, and is told by trial_run. */
void trial_catch_signals(void);
/* Exits with a message if the command fails. */
struct trial trial_run(char **command, struct trial_options options);
