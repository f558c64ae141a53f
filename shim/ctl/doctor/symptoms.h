/* What was seen of the machine and of one engine over a few seconds. Loads are in CPUs. */
#pragma once

#include "plan/base/procfs.h"
#include "plan/machine/machine.h"

enum { NODE_LIMIT = 64 };

struct machine_symptoms {
    const struct machine *machine;
    double seconds;
    double idle[CPU_LIMIT], stolen[CPU_LIMIT]; /* shares of the time; `idle` includes `stolen` */
    /* cpufreq's settings for the first CPU; empty if it has none. */
    char governor[32], frequency_driver[32], energy_preference[32];
};

/* How the user can change the engine's thread count. */
enum count_control {
    COUNT_UNKNOWN,
    COUNT_BY_OPENMP,
    COUNT_BY_RESTART, /* under placectl run */
    COUNT_BY_SET,     /* it runs under the library */
};

struct engine_symptoms {
    pid_t pid;
    char name[THREAD_NAME_SIZE];
    bool placed;
    enum count_control count_control;
    int busy_threads;    /* that wanted a CPU while it was at work */
    const char *command; /* that restarts it, quoted for a shell */

    double load;              /* of the whole process */
    double runnable;          /* its busy threads that wanted a CPU, on average */
    struct cpuset cpus;       /* that those may use */
    double on_cpu[CPU_LIMIT]; /* how many of them were on each CPU, on average */
    struct cpuset placeable;  /* the CPUs among which placectl attach can move its threads */

    struct {
        pid_t tid;
        int cpu;
        double run, wait;
    } busiest;
    int helpers_beside_it; /* light threads that last ran on its CPU */
    double helpers_load;

    double others_load; /* of other programs, on the engine's CPUs */
    struct {
        pid_t pid; /* 0 if none could be seen */
        char name[THREAD_NAME_SIZE];
        double load;
    } neighbour;

    int64_t quota, throttlings; /* in thousandths of a CPU, and the times that it was enforced */
    char quota_file[PATH_LIMIT];
    int64_t major_faults, swapped_kib, node_kib[NODE_LIMIT];
    const struct gpu *gpu; /* that it uses, if that is known */
};
