/* Watches the machine and its engines for a moment, by reading /proc and sysfs. */
#pragma once

#include "shim/ctl/doctor/symptoms.h"

struct observation {
    struct machine_symptoms system;
    struct engine_symptoms *engines;
    size_t count;
};

/* A close look takes two seconds. A brief one takes under one, and is cheap enough to repeat. */
enum look { LOOK_BRIEF, LOOK_CLOSE };

/* Those of snapshots_take(pid) that are engines or `pid` itself, less any that end meanwhile. Once
 * a process. */
const struct observation *observe(pid_t pid, enum look look);
