/* Time, which is nanoseconds throughout. */
#pragma once

#include <stdint.h>

#define NS_PER_MS INT64_C(1000000)

/* Monotonic. */
int64_t clock_now(void);
