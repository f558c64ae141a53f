/* What PLACE_LOG=info says. Call with the lock held. */
#pragma once

#include "shim/placer/table.h"

/* A line if the thread was `moved`, or has a new reason for its role. */
void report_thread(struct thread *thread, bool moved);
void report_layout(const struct layout *layout);
