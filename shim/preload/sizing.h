/* Passes the runtimes' reports (shim/teams/team.h) to the placer. */
#pragma once

#include "shim/teams/team.h"

/* `start` starts the library, and says whether it has work: in a forked child, a runtime's report
 * may be the first of our code to run. */
void sizing_start(bool (*start)(void));
