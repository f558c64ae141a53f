/* The value of a _CPUS variable, as Linux and other tools spell a set of CPUs. */
#pragma once

#include "plan/base/cpuset.h"
#include "plan/settings/launcher.h"

/* Reads a LIST, taskset's 0xaaaa, the kernel's 00000000,00000012, numactl's !0-3, or vLLM's
 * 0-3|8-11, of which the replica takes its own part. Cuts `value` up. NULL, or what is wrong. */
const char *cpu_lists_parse(struct cpuset *set, struct cpulist *order, char *value,
                            struct replica replica);
