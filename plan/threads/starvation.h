/* Whether a pin of ours makes its thread wait for the CPU, and when to try the pin again. */
#pragma once

#include "plan/threads/weight.h"

struct starvation {
    bool dropped;
    int drops;
    int bad_samples; /* in a row */
    int64_t pinned_for, waiting_for, well_for;
    int64_t watch_left; /* until this time has passed, even one short wait drops the pin */
};

/* `pinned`: our pin held throughout the sample. `seed` differs between engines, so that two which
 * dropped their pins together do not try again together. */
void starvation_observe(struct starvation *starvation, struct sample sample, bool pinned,
                        uint64_t seed);
/* Whether the next sample should come soon: the pin is new, or in doubt. */
bool starvation_is_urgent(const struct starvation *starvation, bool pinned);
