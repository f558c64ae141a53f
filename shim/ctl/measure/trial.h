/* One run of an A/B's command. */
#pragma once

struct trial {
    double seconds;
    char *output; /* stdout and stderr together; the caller frees it */
};

/* From now on a signal that would end placectl ends the command first, and then calls exit. */
void trial_catch_signals(void);
/* Runs `command`, with `prepare` called in the child first. Exits with a message if it fails. */
struct trial trial_run(char **command, void (*prepare)(void));
