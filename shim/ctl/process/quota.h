/* The CPU quota of another process. */
#pragma once

#include "plan/base/files.h"

struct process_quota {
    int64_t thousandths;   /* of a CPU; 0 if there is none */
    int64_t throttlings;   /* how often it has been enforced */
    int64_t throttled;     /* for how long, summed over the CPUs */
    char file[PATH_LIMIT]; /* the first that sets a quota, from the process's cgroup upwards */
};

struct process_quota quota_of(pid_t pid);
