/* The engine that a tune tries its candidates on: a command that is started for each run, or a live
 * engine and a command that loads it. These exit with a message on any error. */
#pragma once

#include "shim/ctl/measure/candidates.h"
#include "shim/ctl/measure/trial.h"

/* `pid` is 0 for restarts. A live engine gets its settings back when placectl exits. */
void subject_open(struct search_space *space, char **command, pid_t pid);
/* Runs the command once under a candidate, or with no placement if that is NULL. */
struct trial subject_run(const struct candidate *candidate, int64_t deadline);
/* Leaves a live engine with these settings. */
void subject_keep(const struct candidate *candidate);
/* The command that starts the engine. */
char *const *subject_command(void);
