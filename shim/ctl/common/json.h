/* Writes one JSON value to stdout, piece by piece. `name` is the member's name inside an object,
 * and NULL inside an array or at the top. */
#pragma once

#include "plan/base/cpuset.h"

void json_object(const char *name);
void json_array(const char *name);
/* Ends the innermost object or array. */
void json_end(void);

void json_string(const char *name, const char *value);
void json_bool(const char *name, bool value);
void json_integer(const char *name, int64_t value);
void json_real(const char *name, double value);
/* An array of CPU numbers. */
void json_cpus(const char *name, const struct cpuset *cpus);
