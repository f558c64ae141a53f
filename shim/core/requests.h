/* Carries out placectl's requests, which protocol.h lists. Call on our own thread, without the
 * lock. */
#pragma once

#include "shim/placer/sweep.h"

/* The answer, in memory from mem_alloc. Its data is NULL if there is no memory. */
struct text requests_answer(struct sweep *sweep, char *request);
bool requests_only_reads(const char *request);
/* Undoes what has been changed since "trial", unless "keep" has come. */
void requests_end_trial(void);
/* In a forked child, before its placer starts: the trial is the parent's. Returns the switch as it
 * was before the trial, or else `enabled`. */
bool requests_forget_trial(bool enabled);
