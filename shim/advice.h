/* The one line that tells the user what only they can improve. Call with the lock held, once the
 * threads have had time to settle. */
#pragma once

#include "plan/threads/assign.h"

/* `layout` is NULL while no thread is placed. */
void advice_give(const struct layout *layout, bool aux_on);
