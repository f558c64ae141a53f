/* placectl doctor on what only the emulated machines have. Each case is its own engine. */
#include "tests/preload/harness.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define IN_VM .whole_machine = true, .seconds = 120

static pid_t start_placectl(const char *command, int output) {
    char pid[16];
    snprintf(pid, sizeof pid, "%d", getpid());
    const char *placectl = built("placectl");
    pid_t child = fork();
    if (child)
        return child;
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execl(placectl, placectl, command, pid, NULL);
    _exit(127);
}

static bool doctor_says(const char *words) {
    char said[4096] = "";
    int output = memfd_create("doctor", 0), status;
    EXPECT(waitpid(start_placectl("doctor", output), &status, 0) > 0 && !status);
    EXPECT(pread(output, said, sizeof said - 1, 0) > 0);
    close(output);
    return strstr(said, words);
}

CASE(smt_doctor_finds_two_threads_on_one_core, "", IN_VM) {
    struct actor *first = actor_start(BUSY), *second = actor_start(BUSY);
    actor_pin(first, CPU(4));
    actor_pin(second, CPU(5));
    EVENTUALLY(doctor_says("CPUs 4 and 5, which are one core"));

    pid_t attach = start_placectl("attach", memfd_create("attach", 0));
    EVENTUALLY((mask_of(first->tid) | mask_of(second->tid)) != (CPU(4) | CPU(5)));
    EVENTUALLY(!doctor_says("shared-core"));
    EXPECT(!kill(attach, SIGINT) && waitpid(attach, NULL, 0) == attach);
    EXPECT(mask_of(first->tid) == CPU(4) && mask_of(second->tid) == CPU(5));
}

CASE(numa_doctor_finds_memory_on_the_other_node, "", IN_VM) {
    enum { MPOL_BIND = 2, SIZE = 64 << 20 };
    EXPECT(!syscall(SYS_set_mempolicy, MPOL_BIND, &(unsigned long){1 << 1}, 64));
    EXPECT(mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
                0) != MAP_FAILED);
    struct actor *host = actor_start(BUSY);
    actor_pin(host, CPU(2));
    EVENTUALLY(doctor_says("memory is on NUMA node 1, but it runs on node 0"));
    actor_pin(host, CPU(10));
    EVENTUALLY(!doctor_says("remote-memory"));
}
