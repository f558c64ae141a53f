/* Watches the machine and some engines for about two seconds, by reading /proc and sysfs. */
#pragma once

#include "shim/ctl/common/survey.h"
#include "shim/ctl/doctor/symptoms.h"

/* Each of `engines` comes zeroed but for its pid. That becomes 0 if the process ends meanwhile. */
void observe(struct machine_symptoms *system, struct engine_symptoms *engines, size_t count,
             struct survey *survey);
