/* Asking the kernel, and the library, about threads. */
#include "shim/base/protocol.h"
#include "tests/preload/harness.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

pid_t own_tid(void) {
    return (pid_t)syscall(SYS_gettid);
}

static bool read_file(const char *path, char *buffer, size_t size) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, buffer, size - 1);
    buffer[length > 0 ? length : 0] = '\0';
    if (fd >= 0)
        close(fd);
    return length > 0;
}

mask_t mask_in(const char *status_path) {
    char status[4096];
    char *at =
        read_file(status_path, status, sizeof status) ? strstr(status, "Cpus_allowed:") : NULL;
    mask_t mask = 0;
    for (at = at ? strchr(at, ':') : NULL; at && *at != '\n';)
        mask = mask << 32 | strtoull(at + 1, &at, 16);
    return mask;
}

mask_t mask_of(pid_t tid) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/status", tid);
    return mask_in(path);
}

cpu_set_t to_cpu_set(mask_t mask) {
    cpu_set_t set = {{0}};
    memcpy(&set, &mask, sizeof mask);
    return set;
}

void set_mask(pid_t tid, mask_t mask) {
    cpu_set_t set = to_cpu_set(mask);
    EXPECT(!sched_setaffinity(tid, sizeof set, &set));
    if (!tid)
        is_decoding = CPU_COUNT(&set) == 1;
}

_Thread_local bool is_decoding;

void pass_time(int milliseconds) {
    if (is_decoding)
        spin_for(milliseconds);
    else
        work_sleep(milliseconds * 1000L);
}

void set_mask_from_outside(pid_t tid, mask_t mask) {
    int status;
    pid_t child = fork();
    if (!child) {
        set_mask(tid, mask);
        _exit(0);
    }
    EXPECT(waitpid(child, &status, 0) == child && !status);
}

mask_t true_mask(void) {
    mask_t words[128] = {0};
    EXPECT(syscall(SYS_sched_getaffinity, 0, sizeof words, words) > 0);
    return words[0];
}

mask_t told_mask(void) {
    cpu_set_t set;
    mask_t mask;
    EXPECT(!sched_getaffinity(0, sizeof set, &set));
    memcpy(&mask, &set, sizeof mask);
    return mask;
}

int count_threads(void) {
    struct stat tasks;
    EXPECT(!stat("/proc/self/task", &tasks));
    return (int)tasks.st_nlink - 2;
}

pid_t find_thread(const char *name) {
    DIR *tasks = opendir("/proc/self/task");
    pid_t found = 0;
    EXPECT(tasks);
    for (const struct dirent *entry; !found && (entry = readdir(tasks));) {
        char path[300], comm[32];
        snprintf(path, sizeof path, "/proc/self/task/%s/comm", entry->d_name);
        if (read_file(path, comm, sizeof comm) && !strcmp(strtok(comm, "\n"), name))
            found = (pid_t)strtol(entry->d_name, NULL, 10);
    }
    closedir(tasks);
    return found;
}

pid_t await_library_thread(void) {
    pid_t tid;
    EVENTUALLY((tid = find_thread("libplace")));
    return tid;
}

const char *control(const char *request) {
    static char answer[1 << 20];
    struct stat space;
    struct sockaddr_un address;
    EXPECT(!stat("/proc/thread-self/ns/pid", &space));
    socklen_t size = protocol_address(&address, space.st_ino, getpid());
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    EVENTUALLY(!connect(fd, (struct sockaddr *)&address, size));
    dprintf(fd, "%s\n", request);
    size_t length = 0;
    for (ssize_t got; (got = read(fd, answer + length, sizeof answer - 1 - length)) > 0;)
        length += (size_t)got;
    answer[length] = '\0';
    close(fd);
    return answer;
}

const char *role_of(pid_t tid) {
    static char role[16];
    char key[32], heavy = '0';
    int length = snprintf(key, sizeof key, "thread\t%d\t", tid);
    const char *line = strstr(control("status"), key);
    if (!line || sscanf(line + length, "%15s %c", role, &heavy) != 2)
        return "";
    return heavy == '1' ? "heavy" : role;
}

void expect_mask(const char *file, int line, pid_t tid, mask_t mask, int hold_ms) {
    bool waiting = hold_ms < 0;
    for (int64_t end = work_now() + (waiting ? PATIENCE_MS : hold_ms) * 1000000LL;; pass_time(10)) {
        mask_t found = mask_of(tid);
        bool late = work_now() >= end;
        if (found != mask && (late || !waiting))
            fail(file, line, "thread %d has mask %lx, not %lx\n%s", tid, found, mask,
                 find_thread("libplace") ? control("status") : "");
        if (found == mask && (late || waiting))
            return;
    }
}

void await_warning(void) {
    EVENTUALLY(lseek(STDERR_FILENO, 0, SEEK_END) > 0);
}

struct idle_wait idle_wait_start(void) {
    struct idle_wait now = {work_now(), 0};
    char line[256], *at;
    FILE *times = fopen("/proc/stat", "re");
    EXPECT(times && fgets(line, sizeof line, times)); /* the sum of all CPUs */
    while (fgets(line, sizeof line, times) && !strncmp(line, "cpu", 3)) {
        long cpu = strtol(line + 3, &at, 10), ticks = 0;
        for (int column = 0; column < 4; column++)
            ticks = strtol(at, &at, 10);
        if (cpu < 64 && (BOTH & CPU(cpu)))
            now.idle += ticks * (1000000000 / sysconf(_SC_CLK_TCK));
    }
    fclose(times);
    return now;
}

bool idle_wait_is_over(struct idle_wait since) {
    int64_t span = work_now() - since.start;
    int64_t idle = idle_wait_start().idle - since.idle;
    bool hopeless = span > 4000000000 && idle * 10 < span;
    if (span < PATIENCE_MS * 1000000LL / 2 && !hopeless)
        return false;
    if (idle * 10 < span * 8)
        skip("the rest needs an idle CPU");
    return true;
}
