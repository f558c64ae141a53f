/* Reads the threads of one process, which may be the caller's own or another. */
#pragma once

#include "plan/base/files.h"
#include "plan/base/procfs.h"

struct process {
    pid_t pid;
    bool is_self;
    bool has_schedstat; /* gVisor has none; known once the process is open */
    int tasks; /* its folder in /proc, in the descriptor table of the thread that sweeps; or -1 */
};

/* 0 or -errno. Until then, only process_run_time works, and only for the caller's own process. */
int process_open(struct process *process);
void process_close(struct process *process);

/* A thread's CPU time in nanoseconds. Negative unless `tid` is a live thread of this process. */
int64_t process_run_time(const struct process *process, pid_t tid);
/* The CPU time of all its threads, also of those that have ended. */
int64_t process_total_run_time(const struct process *process);
/* A thread's time in run queues, or -errno. */
int64_t process_wait_time(const struct process *process, pid_t tid);
bool process_stat(const struct process *process, pid_t tid, struct task_stat *stat);
/* The number of threads, without listing them; or -1. An ended main thread is still counted. */
long process_count_threads(const struct process *process);
void process_list_threads(const struct process *process, files_visit *visit, void *context);
