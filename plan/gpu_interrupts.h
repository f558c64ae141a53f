/* Which CPU serves each GPU's interrupts. */
#pragma once

#include "plan/machine.h"

void gpu_interrupts_read(struct machine *machine, struct source *source);
