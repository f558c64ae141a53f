#include "shim/placer/process.h"

#include "shim/base/kernel.h"

#include <errno.h>
#include <fcntl.h>

int process_open(struct process *process) {
    char buffer[32];
    struct text path = TEXT(buffer);
    text_add(&path, "/proc/%d/task", process->pid);
    process->tasks =
        files_open(AT_FDCWD, process->is_self ? "/proc/self/task" : buffer, O_RDONLY | O_DIRECTORY);
    if (process->tasks < 0)
        return -errno;
    /* A /proc that was mounted in another pid namespace has other numbers for the threads. */
    struct task_stat stat;
    pid_t tid = process->is_self ? kernel_tid() : process->pid;
    if (!process_stat(process, tid, &stat))
        return -ESRCH;
    process->has_schedstat = process_wait_time(process, tid) >= 0;
    return 0;
}

void process_close(struct process *process) {
    if (process->tasks >= 0)
        files_close(process->tasks);
    process->tasks = -1;
}

static ssize_t read_file(const struct process *process, pid_t tid, const char *name, char *buffer,
                         size_t size) {
    char path[32];
    struct text text = TEXT(path);
    text_add(&text, "%d/%s", tid, name);
    return files_read(process->tasks, path, buffer, size);
}

static int read_schedstat(const struct process *process, pid_t tid, int64_t *run, int64_t *wait) {
    char buffer[96];
    ssize_t length = read_file(process, tid, "schedstat", buffer, sizeof buffer);
    return length < 0 ? (int)length : procfs_schedstat(buffer, run, wait) ? 0 : -EINVAL;
}

/* The clock is ten times cheaper than the file, but only a thread's own process can read it. */
int64_t process_run_time(const struct process *process, pid_t tid) {
    if (process->is_self)
        return kernel_thread_time(tid);
    int64_t run = 0, wait = 0;
    int error = read_schedstat(process, tid, &run, &wait);
    return error ? error : run;
}

int64_t process_total_run_time(const struct process *process) {
    return kernel_process_time(process->pid);
}

int64_t process_wait_time(const struct process *process, pid_t tid) {
    int64_t run = 0, wait = 0;
    int error = read_schedstat(process, tid, &run, &wait);
    return error ? error : wait;
}

bool process_stat(const struct process *process, pid_t tid, struct task_stat *stat) {
    char buffer[1200];
    return read_file(process, tid, "stat", buffer, sizeof buffer) > 0 && procfs_stat(buffer, stat);
}

/* The folder has a link for each thread, besides the usual two. */
long process_count_threads(const struct process *process) {
    struct stat status;
    return files_stat(process->tasks, &status) ? -1 : (long)status.st_nlink - 2;
}

void process_list_threads(const struct process *process, files_visit *visit, void *context) {
    files_list(process->tasks, ".", visit, context);
}
