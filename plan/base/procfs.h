/* Parsers for the text of files in /proc. Those that take `char *` cut it up in place. */
#pragma once

#include "plan/base/cpuset.h"

enum { THREAD_NAME_SIZE = 16 };

/* The value of "Name: value" in a status file, or NULL. */
char *procfs_field(char *status, const char *name);

struct task_stat {
    char name[THREAD_NAME_SIZE];
    char state;
    bool is_exiting; /* it is in the kernel for good, though it may still be runnable */
    int64_t parent, major_faults;
    int64_t ticks, children_ticks; /* of CPU time; the children's once they have been waited for */
    int64_t started;               /* in clock ticks since boot */
    int cpu;                       /* where it last ran */
    int exit_status;               /* of a thread that has ended */
};
bool procfs_stat(const char *stat, struct task_stat *out);

/* Nanoseconds on a CPU, and runnable but waiting for one. */
bool procfs_schedstat(const char *schedstat, int64_t *run, int64_t *wait);

/* From /proc/stat, in clock ticks. Time that a hypervisor took counts as idle: no program here
 * had it. */
struct cpu_times {
    int64_t idle, niced, stolen;
};
/* Reads the next CPU's line at `*rest`, and returns its number. -1 after the last. */
int procfs_next_cpu(char **rest, struct cpu_times *times);
/* The sums over `cpus`. False if one of them has no line. */
bool procfs_cpu_times(char *stat, const struct cpuset *cpus, struct cpu_times *times);

/* Walks /proc/interrupts, whose columns are the online CPUs. */
struct interrupts {
    char *rest;
    struct cpuset columns;
};
struct interrupt_row {
    int64_t number;     /* -1 for the processor's own, such as LOC */
    const char *counts; /* for procfs_take_count, once per column */
};
void procfs_interrupts(struct interrupts *table, char *content);
bool procfs_next_interrupt(struct interrupts *table, struct interrupt_row *row);
/* The next count of a row, or 0. After the last one, `counts` is the row's description. */
int64_t procfs_take_count(struct interrupt_row *row);
