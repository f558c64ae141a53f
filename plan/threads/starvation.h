/* Whether a pin of ours starves its thread, and when to try again. */
#pragma once

#include "plan/threads/weight.h"

struct starve {
    bool dropped;
    int drops, strikes;
    int64_t starved, calm;
};

/* `pinned`: our pin held throughout the sample. `seed` differs between engines, so that two which
 * dropped together do not come back together. */
void starve_observe(struct starve *starve, struct sample sample, bool pinned, uint64_t seed);
/* After the planned CPU has failed twice, a pin goes where the kernel found room. */
bool starve_wants_refuge(const struct starve *starve);
