/* Carries out placectl's requests; protocol.h has the words. Call on our thread, without
 * the lock. */
#pragma once

#include "plan/base/text.h"

/* The answer, in memory from mem_alloc. Its data is NULL if there is no memory. */
struct text answers_make(const char *request);
