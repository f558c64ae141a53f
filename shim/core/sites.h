/* The table of call sites. A site identifies a thread, and is the same from run to run. Call with
 * the lock held. */
#pragma once

#include "shim/core/stack.h"
#include "shim/placer/record.h"

/* Releases the lock while it names a site that it has not seen before. */
struct site *sites_find(const struct stack_identity *identity);
/* In a forked child. */
void sites_forget(void);
