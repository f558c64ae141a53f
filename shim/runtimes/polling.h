/* GPU servers such as vLLM have several Python processes, which wait for each other by polling
 * shared memory with os.sched_yield. Each then uses a whole CPU. Under a quota that is smaller than
 * their number, that gets all of them throttled. A yield may take any time, so while the quota is
 * short, a thread that keeps yielding takes short naps instead. */
#pragma once

#include "plan/threads/runtime_table.h"

/* Intercepts the interpreter's calls of sched_yield, on behalf of a runtime that it has loaded. */
void polling_attach(enum runtime_id id);
