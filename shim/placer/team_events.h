/* Keeps `struct teams` up to date with what the runtimes' adapters report, and publishes each
 * decision to them. Call with the lock held. */
#pragma once

#include "plan/threads/count.h"
#include "shim/placer/report.h"
#include "shim/placer/team_record.h"

/* A pool is about to be made with this count. */
void team_events_fitted(struct teams *teams, enum runtime_id id, struct fitted_count fitted,
                        struct team_record *record);
/* Takes in the counts and widths that the adapters have left in their records. Returns how many
 * teams have newly been narrowed. */
unsigned team_events_take_in(struct teams *teams, const struct team_decision *decision,
                             const struct team_record *records, struct report *report);
void team_events_publish(struct team_record *records, const struct teams *teams,
                         const struct team_decision *decision);
