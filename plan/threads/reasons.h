/* A thread's role and the reason for it, in words for the log and for placectl status. */
#pragma once

#include "plan/threads/teams.h"

const char *reasons_role(const struct thread *thread);
const char *reasons_why(const struct thread *thread);
/* What follows the reason; mostly empty. */
const char *reasons_remark(const struct thread *thread);

/* "spin", "sleep" or "unchanged". */
const char *reasons_wait(const struct teams *teams, const struct team_decision *decision,
                         enum runtime_id id);
/* Adds why a team has its count, and why it waits as it does. */
void reasons_team(struct text *why, const struct situation *situation,
                  const struct team_decision *decision, enum runtime_id id);
