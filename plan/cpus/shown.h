/* The CPUs that PLACE_WORKER_COUNT shows to an engine. */
#pragma once

#include "plan/cpus/plan.h"

/* `pod` is any number that the processes of one container share, and others mostly do not. */
void shown_choose(struct cpuset *shown, const struct plan *plan, const struct machine *machine,
                  const struct settings *settings, uint64_t pod);
