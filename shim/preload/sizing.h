/* PLACE_THREADS at work: keeps the limits that the runtimes follow up to date, and tells the user
 * when a team's size changes. Call with the lock held, unless a function says otherwise. */
#pragma once

#include "plan/threads/team_limit.h"
#include "shim/teams/team.h"

void sizing_start(void);
void sizing_forget(void);

/* Works the limits out again, after a change of the switch, the mask or the threads. */
void sizing_update(void);
/* Adds time that a host or worker ran and waited. */
void sizing_add_load(bool host, int64_t run, int64_t wait);
/* After each sweep, without the lock: measures the neighbours and reads the quota. True if the next
 * sweep should come soon. */
bool sizing_measure(void);

/* The team of the known runtime, or NULL. */
const struct team *sizing_team(void);
/* Adds why the team has its size. */
void sizing_explain(struct text *why);
/* Whether a runtime that can be resized has computed. */
bool sizing_is_live(void);
/* Whether the team computes in parallel with its CPUs to itself, so that pins can help it. */
bool sizing_suits_pins(void);
/* The hosts and workers that compute. */
int sizing_working_threads(void);
/* The count that the engine's user should give it, since we cannot; else TEAM_NO_LIMIT. */
struct team_limit sizing_advice(void);
