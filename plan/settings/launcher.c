#include "plan/settings/launcher.h"

#include "plan/base/cpuset.h"

#include <string.h>

static int64_t number(char *const *environment, const char *name) {
    const char *value = text_variable(environment, name);
    return value ? text_number(value) : -1;
}

/* Slurm writes each node's task count in turn, with repeats folded: "2(x3),1". */
static int64_t slurm_tasks(char *const *environment) {
    const char *at = text_variable(environment, "SLURM_STEP_TASKS_PER_NODE");
    /* A batch script has a local id and a task count too, but only srun's tasks belong to
     * a step. */
    if (!at && text_variable(environment, "SLURM_STEP_ID"))
        at = text_variable(environment, "SLURM_TASKS_PER_NODE");
    for (int64_t node = number(environment, "SLURM_NODEID"); at; at = strchr(at, ',')) {
        at += *at == ',';
        int64_t tasks = text_take_number(&at), repeats = 1;
        if (text_starts(at, "(x")) {
            at += 2;
            repeats = text_take_number(&at);
        }
        if (repeats < 1 || node < repeats)
            return tasks;
        node -= repeats;
    }
    return -1;
}

static struct replica replica_of(int64_t index, int64_t count, bool bound) {
    if (bound || count < 2 || index >= count || count > CPU_LIMIT)
        return (struct replica){0, 0};
    return (struct replica){(int)index, (int)count};
}

/* Innermost launcher first: srun starts mpirun or torchrun, never the reverse. */
struct replica launcher_replica(char *const *environment) {
    int64_t index = number(environment, "LOCAL_RANK");
    if (index >= 0 && text_variable(environment, "LOCAL_WORLD_SIZE"))
        return replica_of(index, number(environment, "LOCAL_WORLD_SIZE"), false);
    /* Only Open MPI 4 says that it bound the rank. For 5, machine_read.c compares the masks. */
    if ((index = number(environment, "OMPI_COMM_WORLD_LOCAL_RANK")) >= 0)
        return replica_of(index, number(environment, "OMPI_COMM_WORLD_LOCAL_SIZE"),
                          number(environment, "OMPI_MCA_orte_bound_at_launch") > 0);
    if ((index = number(environment, "SLURM_LOCALID")) >= 0) {
        const char *masks = text_variable(environment, "SLURM_CPU_BIND_LIST");
        return replica_of(index, slurm_tasks(environment), masks && strchr(masks, ','));
    }
    return (struct replica){0, 0};
}

/* As a script it is the interpreter's first argument, and as a module the one after -m. */
bool launcher_is_command(const char *words) {
    for (int i = 0; i < 4 && *words; i++, words += strlen(words) + 1)
        if (!strcmp(text_basename(words), "torchrun") || text_starts(words, "torch.distributed."))
            return true;
    return false;
}

bool launcher_is_daemon(const char *name) {
    static const char *const names[] = {"mpirun",  "mpiexec", "orterun",   "orted",
                                        "prterun", "prted",   "slurmstepd"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_starts(name, names[i]))
            return true;
    return false;
}
