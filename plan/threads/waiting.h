/* Waiting: whether idle workers spin or sleep. Spinning workers start sooner, so they spin unless
 * something else needs their CPU time: a neighbour (contention.h), another pool, or the quota. */
#pragma once

#include "plan/threads/situation.h"
#include "plan/threads/team_facts.h"

/* A step of teams_decide, after the limits are known. */
void waiting_decide(struct team_decision *decision, const struct situation *situation);
/* What the workers of a team's pool do for now. */
enum idling waiting_of(const struct team_decision *decision, const struct team *pool);
