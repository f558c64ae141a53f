/* Spinning for a pool that has been told to sleep on std::condition_variable, so that its waiting
 * can change while it runs. */
#pragma once

#include "shim/teams/imports.h"

/* From now on, the object's workers spin briefly before they sleep, unless team_sleeps. False if it
 * waits in another way. */
bool conditions_attach(struct importer importer);
