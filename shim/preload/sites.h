/* The table of call sites. A site identifies a thread, and is the same from run to run. Call with
 * the lock held. */
#pragma once

#include "shim/placer/record.h"
#include "shim/preload/stack.h"

/* Releases the lock while it unwinds and names a stack that it has not seen before. */
struct site *sites_identify(const struct call *call);
/* After an unload, an address may come to mean something else. */
void sites_forget_addresses(void);
/* In a forked child. */
void sites_forget(void);
