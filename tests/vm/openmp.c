/* A real OpenMP program under the kernel's own cpuset and cgroup v2 quota. Its threads count
 * themselves. */
#include "shim/base/protocol.h"
#include "tests/preload/harness.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#define SIZED "PLACE_THREADS=auto PLACE_WAIT=auto PLACE_LOG=off", .whole_machine = true
#define GROUP "/sys/fs/cgroup/openmp"

struct worker {
    pid_t pid;
    int requests;
    FILE *answers;
};

static void put(const char *path, const char *value) {
    int fd = open(path, O_WRONLY);
    EXPECT(dprintf(fd, "%s", value) > 0 && !close(fd));
}

static void limit_group(const char *cpus, const char *quota) {
    EXPECT(!mkdir(GROUP, 0755) || errno == EEXIST);
    put(GROUP "/cpuset.cpus", cpus);
    put(GROUP "/cpu.max", quota);
}

static struct worker start_in_group(const char *library) {
    int in[2], out[2];
    const char *program = built("openmp-program");
    EXPECT(!pipe2(in, O_CLOEXEC) && !pipe2(out, O_CLOEXEC));
    pid_t pid = fork();
    if (!pid) {
        put(GROUP "/cgroup.procs", "0");
        dup2(in[0], STDIN_FILENO);
        dup2(out[1], STDOUT_FILENO);
        execl(program, program, library, "PyInit_kernel", NULL);
        _exit(127);
    }
    close(in[0]);
    close(out[1]);
    return (struct worker){pid, in[1], fdopen(out[0], "r")};
}

static int team_of(const struct worker *worker) {
    char line[64], ready[64], *rest;
    EXPECT(dprintf(worker->requests, "\n") > 0);
    EXPECT(fgets(line, sizeof line, worker->answers) &&
           fgets(ready, sizeof ready, worker->answers));
    long promised = strtol(line, &rest, 10), got = strtol(rest, NULL, 10);
    EXPECT(promised == got);
    return (int)got;
}

static int team_under(const char *cpus, const char *quota) {
    limit_group(cpus, quota);
    struct worker worker = start_in_group(NULL);
    int threads = team_of(&worker);
    close(worker.requests);
    return threads;
}

CASE(smt_openmp_count_fits_cpuset_and_quota, SIZED) {
    EXPECT(team_under("4-9", "max") == 6);
    EXPECT(team_under("4-9", "250000 100000") == 3);
    EXPECT(team_under("4-5", "400000 100000") == 2);
    put(GROUP "/cpu.weight", "20");
    put(GROUP "/cpu.max.burst", "100000");
    EXPECT(team_under("0-15", "max") == 16);
    EXPECT(team_under("0-15", "100000 100000") == 1);
}

/* What it is promised, what a region with no count gets, and what at::parallel_for gets. */
static bool generated_code_sees(const char *counts) {
    char line[64];
    struct worker worker = start_in_group(built("libgenerated.so"));
    EXPECT(dprintf(worker.requests, "\n") > 0 && fgets(line, sizeof line, worker.answers));
    close(worker.requests);
    return !strncmp(line, counts, strlen(counts));
}

CASE(smt_generated_code_gets_no_more_threads_than_it_has_buffers_for, SIZED) {
    limit_group("4-9", "300000 100000");
    EXPECT(generated_code_sees("6 6 3 "));
    setenv("PYTHON_CPU_COUNT", "3", true);
    EXPECT(generated_code_sees("6 6 4 "));
    setenv("PLACE_THREADS", "3", true);
    EXPECT(generated_code_sees("3 3 3 "));
}

/* lxcfs shows a container as many online CPUs as its quota is worth. */
CASE(smt_generated_code_is_safe_where_python_ignores_the_given_cpu_count, SIZED) {
    limit_group("0-5", "300000 100000");
    EXPECT(!close(creat("/online", 0644)));
    put("/online", "0-2\n");
    EXPECT(!unshare(CLONE_NEWNS) &&
           !mount("/online", "/sys/devices/system/cpu/online", NULL, MS_BIND, NULL));
    EXPECT(get_nprocs() == 3);
    setenv("PYTHON_CPU_COUNT", "8", true);
    EXPECT(generated_code_sees("6 6 4 "));
}

/* Through the socket, since starting placectl beside 32 emulated threads takes seconds. */
static bool sleeps(const struct worker *worker) {
    char state[4096] = "";
    struct stat space;
    struct sockaddr_un address;
    EXPECT(!stat("/proc/self/ns/pid", &space));
    socklen_t size = protocol_address(&address, space.st_ino, worker->pid);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (!connect(fd, (struct sockaddr *)&address, size) && send(fd, "state\n", 6, MSG_NOSIGNAL) > 0)
        recv(fd, state, sizeof state - 1, MSG_WAITALL);
    close(fd);
    return strstr(state, "\tsleep\t");
}

CASE(smt_openmp_workers_under_one_quota_sleep, SIZED, .seconds = 400) {
    struct worker workers[8];
    limit_group("0-15", "400000 100000");
    for (int i = 0; i < 8; i++) {
        workers[i] = start_in_group(NULL);
        EXPECT(team_of(&workers[i]) == 4);
    }
    for (int i = 0; i < 8; i++)
        for (int request = 0; request < 2000; request++)
            EXPECT(write(workers[i].requests, "busy\n", 5) == 5);
    for (int i = 0; i < 8; i++)
        EVENTUALLY(sleeps(&workers[i]));
}
