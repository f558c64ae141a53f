/* Spinning for a pool that has been told to sleep on std::condition_variable, so that its waiting
 * can change while it runs. */
#pragma once

#include "shim/teams/imports.h"

/* False if the object waits in another way. */
bool conditions_attach(struct importer importer);
/* From now on, its workers follow team_idling, but never spin for long. */
void conditions_spin(void);
/* A pool has its user's own waiting. Pools cannot be told apart, so none is spun for any more. */
void conditions_never_spin(void);
