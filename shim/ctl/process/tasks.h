/* A process's threads, as /proc tells of them. */
#pragma once

#include "plan/base/procfs.h"

#include <sys/types.h>

struct task {
    pid_t tid;
    pid_t inner_tid; /* in the process's own pid namespace */
    pid_t process;
    uid_t user;
    char state, name[THREAD_NAME_SIZE];
    bool is_exiting;
    int last_cpu;
    int64_t preemptions, sleeps, run, wait;
    struct cpuset cpus;
};

bool tasks_read(struct task *task, pid_t pid, pid_t tid);
/* All of its threads, which the caller frees. */
struct task *tasks_read_all(pid_t pid, size_t *count);
/* Adds the CPUs of all its threads to `cpus`. Returns whether every thread is pinned: pins say
 * nothing of what the process may use. */
bool tasks_add_cpus(struct cpuset *cpus, pid_t pid);
/* Reads the main thread, or exits if `pid` is no process. */
void tasks_demand_process(struct task *main, pid_t pid);
/* The numbered folders in `folder`. The caller frees them. */
pid_t *tasks_list(const char *folder, size_t *count);
/* The inode of a namespace of a process, where 0 is this one; or -errno. */
int64_t tasks_namespace(pid_t pid, const char *kind);
