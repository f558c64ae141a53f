/* Takes in what the sweep has seen of the teams, and runs the decisions on their levers in order.
 * Each lever is decided in a file of its own: count.c, waiting.c and width.c. */
#pragma once

#include "plan/threads/situation.h"
#include "plan/threads/team_facts.h"
#include "plan/threads/thread.h"

/* Threads that this runtime started have used so much CPU time. */
void teams_observe_run(struct teams *teams, enum runtime_id id, int64_t run);
/* Call this for every window that closes. */
void teams_observe_load(struct teams *teams, const struct crowding_window *window);
/* Call this for the windows in which the idle time is known. `seed` differs between processes. */
void teams_observe_neighbours(struct teams *teams, const struct team_decision *decision,
                              const struct crowding_window *window, uint64_t seed);
/* The threads that the calls of `hosts` busy hosts use together. It is 0 if the work is done by a
 * team that has no width. */
int teams_threads_in_calls(const struct teams *teams, const struct team_decision *decision,
                           double hosts);

/* A step of decide(), after the roles. */
void teams_decide(struct team_decision *decision, const struct situation *situation,
                  struct thread *threads);
