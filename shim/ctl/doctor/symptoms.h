/* What was seen of the machine and of one engine over a few seconds. Loads are in CPUs. */
#pragma once

#include "plan/machine/machine.h"
#include "shim/ctl/process/snapshot.h"

enum { NODE_LIMIT = 64 };

struct machine_symptoms {
    const struct machine *machine;
    double seconds;
    double idle[CPU_LIMIT], stolen[CPU_LIMIT]; /* shares of the time; `idle` includes `stolen` */
    /* cpufreq's settings for the first CPU; empty if it has none. */
    char governor[32], frequency_driver[32], energy_preference[32];
};

struct engine_symptoms {
    struct snapshot process; /* with the counters as they were at the end */
    enum runtime_id runtime; /* that seems to do the work */
    /* Those by which its user has chosen its count and its waiting, or NULL. */
    const char *count_variable, *wait_variable;
    int given_count;     /* the value of `count_variable`; 0 if there is none */
    bool sees_few_cpus;  /* PLACE_WORKER_COUNT is set */
    int node_cpus;       /* that a program finds if it counts the machine's */
    int processes;       /* of its service, busy or not */
    double workers_load; /* of the other `workers` */
    int workers;         /* of its service that are busy on its CPUs, itself included */
    int busy_threads;    /* that wanted a CPU while it was at work */
    bool spins;          /* those hardly ever sleep */

    double waiting;           /* its threads in a run queue, on average */
    double load;              /* of the whole process */
    double runnable;          /* its busy threads that wanted a CPU, on average */
    struct cpuset cpus;       /* that those may use */
    double on_cpu[CPU_LIMIT]; /* how many of them were on each CPU, on average */
    struct cpuset allowed;    /* to any of its threads */
    struct cpuset placeable;  /* the CPUs among which placectl attach can move its threads */

    struct {
        pid_t tid;
        int cpu;
        double run, wait;
    } busiest;
    int helpers_beside_it; /* light threads that last ran on its CPU */
    double helpers_load;

    double others_load; /* of all other processes, on the engine's CPUs */
    struct {
        pid_t pid; /* outside its service; 0 if none could be seen */
        char name[THREAD_NAME_SIZE];
        double load;
    } neighbour;

    int64_t throttlings; /* the times that its quota was enforced */
    double throttled;    /* the CPUs that it held back, on average */
    int64_t major_faults, swapped_kib, node_kib[NODE_LIMIT];
    const struct gpu *gpu; /* that it uses, if that is known */
};

static inline bool symptoms_are_idle(const struct engine_symptoms *engine) {
    return engine->load < 0.1 && engine->runnable < 0.2 && engine->major_faults < 40;
}

/* The CPU time that its masks and its quota allow. */
static inline double symptoms_cpus_allowed(const struct engine_symptoms *engine) {
    double cpus = cpuset_count(&engine->allowed);
    double quota = (double)engine->process.quota.thousandths / 1000;
    return quota > 0 && quota < cpus ? quota : cpus;
}
