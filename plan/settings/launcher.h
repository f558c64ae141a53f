/* What torchrun, Open MPI and Slurm tell a process about its rank on this machine. */
#pragma once

#include <stdbool.h>

struct replica {
    int index, count;
};

/* The local rank. Its count is 0 if there is none, or if the launcher says that it bound
 * the rank. */
struct replica launcher_replica(char *const *environment);
/* Whether a command line runs torchrun. Each word ends in a NUL, and an empty word ends them. */
bool launcher_is_command(const char *words);
/* Whether a process of this name starts and binds the ranks of Open MPI or Slurm. */
bool launcher_is_daemon(const char *name);
