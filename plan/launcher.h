/* What torchrun, Open MPI and Slurm tell a process about its rank on this machine. */
#pragma once

struct replica {
    int index, count;
};

/* The local rank. Its count is 0 if there is none, or if the launcher says that it bound
 * the rank. */
struct replica launcher_replica(char *const *environment);
