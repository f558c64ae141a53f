/* The engine that a tune tries its candidates on: a command that is started for each run, or a live
 * engine and a command that loads it. These exit with a message on any error. */
#pragma once

#include "shim/ctl/measure/candidates.h"
#include "shim/ctl/measure/trial.h"

/* `pid` is 0 for restarts. A live engine gets its settings back however placectl ends. */
void subject_open(struct search_space *space, char **command, pid_t pid);
/* Fills in `space`. After a run with no placement: by then a live engine has computed, and its
 * threads show their own masks. */
void subject_survey(void);
/* Runs the command once under a candidate, or with no placement if that is NULL. */
struct trial subject_run(const struct candidate *candidate, int64_t deadline);
/* Leaves a live engine with these settings. */
void subject_keep(const struct candidate *candidate);
/* The first word of the command that starts the engine. */
const char *subject_program(void);
