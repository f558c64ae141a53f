/* PLACE_THREADS at work: keeps the limits that the runtimes in shim/teams follow up to date, and
 * tells the user when a team's size changes. */
#pragma once

#include "plan/base/text.h"
#include "shim/teams/team.h"

/* With the lock held. The team of the known runtime, or NULL. */
const struct team *sizing_team(void);
/* How often a team has been given fewer threads than it asked for. */
unsigned sizing_count_shrinks(void);
/* Adds why the team has its size. */
void sizing_explain(struct text *why);
/* Works the limits out again. May release the lock. */
void sizing_update(void);

/* The rest are called without it. These two are for the runtimes' observer. */
void sizing_need_limits(void);
void sizing_team_changed(const struct team *team);
/* On our own thread. True if the next sweep should come soon. */
bool sizing_after_sweep(void);
void sizing_stop_sweeping(void);
/* In a forked child. */
void sizing_forget(void);
