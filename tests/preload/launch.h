/* This is apart from harness.h, since a program loads the stand-in driver only if it calls it. */
#pragma once

#include "tests/preload/harness.h"
#include "tests/stub/gpu.h"

/* Launches work on the stand-in GPU, as a host does. */
static inline void launch(void) {
    EXPECT(!cuGraphLaunch(&(struct gpu_job){0}, NULL));
}
