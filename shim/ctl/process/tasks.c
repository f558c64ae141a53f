#include "shim/ctl/process/tasks.h"

#include "plan/machine/source.h"
#include "shim/ctl/common/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static char *read_file(pid_t pid, pid_t tid, const char *file) {
    static char content[FILE_LIMIT];
    char *path = cli_format("/proc/%d/task/%d/%s", pid, tid, file);
    ssize_t length = files_read(AT_FDCWD, path, content, sizeof content);
    free(path);
    return length > 0 ? content : NULL;
}

/* The value's last number, or with `skip` its n-th from the front. */
static int64_t pick_number(const char *value, int skip) {
    int64_t number = -1;
    for (int i = 0; *value && (skip < 0 || i <= skip); i++) {
        if ((number = text_take_number(&value)) < 0)
            break;
        value = text_skip_space(value);
    }
    return number;
}

static void parse_status(struct task *task, char *lines) {
    for (char *line; (line = text_split(&lines, '\n'));) {
        const char *name = text_split(&line, ':'), *value = line ? text_trim(line) : "";
        if (!strcmp(name, "NSpid"))
            task->inner_tid = (pid_t)pick_number(value, -1);
        else if (!strcmp(name, "Tgid"))
            task->process = (pid_t)text_number(value);
        else if (!strcmp(name, "Uid"))
            task->user = (uid_t)pick_number(value, 1);
        else if (!strcmp(name, "Cpus_allowed_list"))
            cpuset_parse(&task->cpus, NULL, value);
        else if (!strcmp(name, "nonvoluntary_ctxt_switches"))
            task->preemptions = text_number(value);
        else if (!strcmp(name, "voluntary_ctxt_switches"))
            task->sleeps = text_number(value);
    }
}

bool tasks_read(struct task *task, pid_t pid, pid_t tid) {
    *task = (struct task){.tid = tid, .inner_tid = tid};
    struct task_stat stat;
    char *content = read_file(pid, tid, "stat");
    if (!content || !procfs_stat(content, &stat) || !(content = read_file(pid, tid, "status")))
        return false;
    parse_status(task, content);
    memcpy(task->name, stat.name, sizeof task->name);
    task->state = stat.state;
    task->is_exiting = stat.is_exiting;
    task->last_cpu = stat.cpu;
    if ((content = read_file(pid, tid, "schedstat")))
        procfs_schedstat(content, &task->run, &task->wait);
    return true;
}

bool tasks_add_cpus(struct cpuset *cpus, pid_t pid) {
    size_t count;
    struct task *tasks = tasks_read_all(pid, &count);
    bool all_pinned = true;
    for (size_t i = 0; i < count; i++) {
        cpuset_or(cpus, &tasks[i].cpus);
        all_pinned &= cpuset_single(&tasks[i].cpus) >= 0;
    }
    free(tasks);
    return all_pinned;
}

void tasks_demand_process(struct task *main, pid_t pid) {
    if (!tasks_read(main, pid, pid))
        cli_fail(EXIT_FAILURE, "no process %d", pid);
    if (main->process != pid)
        cli_fail(EXIT_FAILURE, "%d is a thread of process %d", pid, main->process);
}

struct listing {
    pid_t *ids;
    size_t count;
};

static void note_id(const char *name, void *context) {
    struct listing *listing = context;
    if (text_number(name) <= 0)
        return;
    listing->ids = cli_grow(listing->ids, listing->count, sizeof *listing->ids);
    listing->ids[listing->count++] = (pid_t)text_number(name);
}

pid_t *tasks_list(const char *folder, size_t *count) {
    struct listing listing = {0};
    files_list(AT_FDCWD, folder, note_id, &listing);
    *count = listing.count;
    return listing.ids;
}

struct task *tasks_read_all(pid_t pid, size_t *count) {
    size_t listed;
    char *folder = cli_format("/proc/%d/task", pid);
    pid_t *tids = tasks_list(folder, &listed);
    struct task *tasks = cli_alloc(listed * sizeof *tasks);
    *count = 0;
    for (size_t i = 0; i < listed; i++)
        *count += tasks_read(&tasks[*count], pid, tids[i]);
    free(tids);
    free(folder);
    return tasks;
}

int64_t tasks_namespace(pid_t pid, const char *kind) {
    struct stat status;
    char *path =
        pid ? cli_format("/proc/%d/ns/%s", pid, kind) : cli_format("/proc/self/ns/%s", kind);
    int64_t inode = stat(path, &status) ? -errno : (int64_t)status.st_ino;
    free(path);
    return inode;
}
