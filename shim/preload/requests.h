/* Carries out placectl's requests, which protocol.h lists. Call on our own thread, without the
 * lock. */
#pragma once

#include "shim/placer/sweep.h"

/* The answer, in memory from mem_alloc. Its data is NULL if there is no memory. */
struct text requests_answer(struct sweep *sweep, char *request);
