/* Telling this process's cgroup from others. */
#pragma once

#include <stdint.h>

/* A hash that is the same for all processes of one cgroup. It is 0 if /proc cannot be read. */
uint64_t cgroup_identify(void);
