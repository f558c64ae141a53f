/* What torchrun, Open MPI and Slurm tell a process about its rank on this machine. */
#pragma once

struct replica {
    int index, count;
};

/* As getenv, on the given environment. */
const char *launcher_variable(char *const *environment, const char *name);
/* The local rank. Its count is 0 if there is none, or if the launcher says that it bound
 * the rank. */
struct replica launcher_replica(char *const *environment);
