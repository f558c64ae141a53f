/* Cases for the emulated machines of run.sh. Emulation inflates CPU time, so most threads are
 * nearly idle and get their roles by pins and rules. Beside spinning threads, an emulated CPU
 * keeps a lone helper waiting for 20 ms at times, and libplace rightly releases it. CPUs 2n and
 * 2n+1 share a core. */
#include "tests/preload/harness.h"
#include "tests/stub/ggml.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#define IN_VM .whole_machine = true, .seconds = 120
#define WORKERS " PLACE_RULES=worker:name=worker*,host:site=main"
#define TEAM ALL_AUTO " PLACE_RULES=worker:name=worker*,host:name=host* PLACE_PROCESS=*"
#define GROUP "/sys/fs/cgroup/engine"

static mask_t span(int first, int last) {
    return (CPU(last) - CPU(first)) | CPU(last);
}

static void put(const char *path, const char *value) {
    int fd = open(path, O_WRONLY);
    EXPECT(dprintf(fd, "%s", value) > 0 && !close(fd));
}

static struct actor *start_worker(void) {
    struct actor *worker = actor_start(ASLEEP);
    pthread_setname_np(worker->handle, "worker");
    return worker;
}

/* This host sleeps. The polling main thread can look busy and delayed under emulation, and would
 * then lose its pin. */
static struct actor *start_host_on(int cpu) {
    struct actor *host = actor_start(ASLEEP);
    pthread_setname_np(host->handle, "host");
    EXPECT_MASK(host->tid, CPU(cpu));
    return host;
}

static struct actor *start_pinned(int cpu) {
    struct actor *worker = actor_start(ASLEEP);
    actor_pin(worker, CPU(cpu));
    return worker;
}

CASE(smt_host_leaves_its_sibling_spare, AUX, IN_VM) {
    set_mask(0, CPU(4));
    EXPECT_MASK(actor_start(LIGHT)->tid, span(0, 15) & ~CPU(4));
}

CASE(smt_pool_that_pins_itself, AUX, IN_VM) {
    struct actor *last = NULL;
    for (int cpu = 2; cpu <= 12; cpu += 2)
        last = start_pinned(cpu);
    set_mask(0, CPU(0));
    struct actor *helper = actor_start(LIGHT);
    EXPECT_MASK(helper->tid, CPU(1) | span(14, 15));
    EXPECT_KEEPS(last->tid, CPU(12), 0);
    actor_end(last);
    EXPECT_MASK(helper->tid, CPU(1) | span(12, 15));
}

CASE(smt_everything_on_auto, TEAM, IN_VM) {
    struct actor *host = start_host_on(0), *workers[3];
    for (int i = 0; i < 3; i++) {
        workers[i] = start_worker();
        EXPECT_MASK(workers[i]->tid, CPU(2 + 2 * i));
    }
    struct actor *helper = actor_start(LIGHT);
    EXPECT_MASK(helper->tid, CPU(1) | span(8, 15));
    EXPECT_KEEPS(host->tid, CPU(0), 0);
    EXPECT(told_mask() == span(0, 15));
    actor_end(workers[1]);
    EXPECT_MASK(start_worker()->tid, CPU(4));
    EXPECT_KEEPS(workers[2]->tid, CPU(6), 0);
}

CASE(smt_list_keeps_a_workers_sibling, "PLACE_AUX_CPUS=0-3", IN_VM) {
    start_pinned(2);
    set_mask(0, CPU(0));
    EXPECT_MASK(actor_start(LIGHT)->tid, CPU(1) | CPU(3));
}

CASE(smt_host_and_worker_swap, AUX " PLACE_HOST_CPUS=6", IN_VM) {
    struct actor *bystander = start_pinned(4), *in_the_way = start_pinned(7);
    set_mask(0, CPU(0));
    EXPECT_MASK(getpid(), CPU(6));
    EXPECT_MASK(in_the_way->tid, CPU(0));
    EXPECT_KEEPS(bystander->tid, CPU(4), 0);
    EXPECT_MASK(actor_start(LIGHT)->tid, span(2, 3) | span(7, 15));
}

CASE(smt_no_spare_cpu, AUX, IN_VM, .says = "no spare CPU") {
    for (int cpu = 1; cpu < 16; cpu += 2)
        start_pinned(cpu);
    set_mask(0, CPU(0));
    EXPECT_KEEPS(actor_start(LIGHT)->tid, span(0, 15), 1500);
}

CASE(smt_heavy_helper_spares_the_host, AUX " PLACE_RULES=heavy:sym=act", IN_VM) {
    set_mask(0, CPU(2));
    EXPECT_MASK(actor_start(ASLEEP)->tid, span(0, 15) & ~CPU(2));
}

CASE(smt_worker_count, "PLACE_WORKER_COUNT=3", IN_VM) {
    EXPECT(told_mask() == (CPU(0) | CPU(2) | CPU(4) | CPU(6)) && get_nprocs() == 4);
    EXPECT_KEEPS(getpid(), span(0, 15), 0);
}

CASE(smt_cpuset_shrinks_and_grows, TEAM, IN_VM) {
    struct actor *host = start_host_on(0);
    struct actor *worker = start_worker(), *helper = actor_start(LIGHT);
    EXPECT(!mkdir(GROUP, 0755));
    put(GROUP "/cgroup.procs", "0");
    EXPECT_MASK(helper->tid, CPU(1) | span(4, 15));
    put(GROUP "/cpuset.cpus", "8-13");
    EXPECT_MASK(host->tid, CPU(8));
    EXPECT_MASK(worker->tid, CPU(10));
    EXPECT_MASK(helper->tid, CPU(9) | span(12, 13));
    control("off");
    EXPECT(mask_of(getpid()) == span(8, 13) && mask_of(helper->tid) == span(8, 13));
    EXPECT(mask_of(host->tid) == span(8, 13));
    control("on");
    put(GROUP "/cpuset.cpus", "0-15");
    EXPECT_MASK(host->tid, CPU(0));
    EXPECT_MASK(worker->tid, CPU(2));
    EXPECT_MASK(helper->tid, CPU(1) | span(4, 15));
}

static int team_for(int asked) {
    struct graph graph = {.steps = 1, .yields = true};
    ggml_backend_compute(&graph, asked, NULL);
    return graph.threads;
}

CASE(smt_team_fits_cpuset_and_quota, "PLACE_THREADS=auto PLACE_LOG=off", IN_VM) {
    EXPECT(team_for(32) == 16 && !mkdir(GROUP "-team", 0755));
    put(GROUP "-team/cgroup.procs", "0");
    put(GROUP "-team/cpuset.cpus", "4-9");
    EVENTUALLY(team_for(16) == 6);
    put(GROUP "-team/cpu.max", "250000 100000");
    EVENTUALLY(team_for(16) == 3);
    EXPECT(strstr(control("state"), "team\tggml\t16\t3\tunder a quota of 2.5 CPUs"));
    put(GROUP "-team/cpu.max", "max");
    put(GROUP "-team/cpuset.cpus", "0-15");
    EVENTUALLY(team_for(16) == 16);
}

static void *call_once(void *graph) {
    ggml_backend_compute(graph, 16, NULL);
    return NULL;
}

/* The first call keeps its width, and each later one gets its share of the calls in flight. */
CASE(smt_width_is_divided_among_calls_in_flight,
     "PLACE_THREADS=auto PLACE_LOG=off PLACE_SWEEP_MS=0", IN_VM) {
    EXPECT(!mkdir(GROUP "-width", 0755));
    put(GROUP "-width/cgroup.procs", "0");
    put(GROUP "-width/cpu.max", "1200000 100000");
    EVENTUALLY(team_for(16) == 12);
    static struct graph graphs[4];
    static const int widths[] = {12, 6, 4, 3};
    for (int i = 0; i < 4; i++) {
        pthread_t thread;
        graphs[i] = (struct graph){.steps = 1000000000, .yields = true};
        EXPECT(!pthread_create(&thread, NULL, call_once, &graphs[i]));
        EVENTUALLY(graphs[i].began_with);
        EXPECT(graphs[i].began_with == widths[i]);
    }
    _exit(0);
}

/* tests/unit/width.c predicts an even split for workers that always compute. The stub starts its
 * threads anew for each graph, which is slow in the emulator, so a graph needs many steps to keep
 * the CPUs busy. */
CASE(smt_four_workers_settle_on_a_quarter_each, "PLACE_THREADS=auto PLACE_LOG=off", IN_VM) {
    volatile int *widths =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 4; i++) {
        if (fork())
            continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (;;) {
            struct graph graph = {.steps = 16, .microseconds = 24, .yields = true};
            ggml_backend_compute(&graph, 16, NULL);
            widths[i] = graph.threads;
        }
    }
    EVENTUALLY(widths[0] == 4 && widths[1] == 4 && widths[2] == 4 && widths[3] == 4);
}

CASE(smt_cpu_goes_offline_and_returns, AUX " PLACE_WORKER_CPUS=auto" WORKERS, IN_VM) {
    set_mask(0, CPU(0));
    struct actor *worker = start_worker(), *helper = actor_start(LIGHT);
    EXPECT_MASK(worker->tid, CPU(2));
    put("/sys/devices/system/cpu/cpu2/online", "0");
    EXPECT_MASK(worker->tid, CPU(3));
    EXPECT_MASK(helper->tid, CPU(1) | span(4, 15));
    EXPECT_KEEPS(getpid(), CPU(0), 0);
    put("/sys/devices/system/cpu/cpu2/online", "1");
    EXPECT_MASK(worker->tid, CPU(2));
}

CASE(numa_workers_stay_in_the_hosts_package,
     AUX " PLACE_HOST_CPUS=8 PLACE_WORKER_CPUS=auto PLACE_PROCESS=*" WORKERS, IN_VM) {
    for (int cpu = 10; cpu < 16; cpu += 2)
        EXPECT_MASK(start_worker()->tid, CPU(cpu));
    EXPECT_MASK(actor_start(LIGHT)->tid, span(0, 7) | CPU(9));
}

CASE(numa_replica_gets_a_node, TEAM " LOCAL_RANK=1 LOCAL_WORLD_SIZE=2", IN_VM) {
    start_host_on(8);
    EXPECT_MASK(start_worker()->tid, CPU(10));
    EXPECT_MASK(actor_start(LIGHT)->tid, CPU(9) | span(12, 15));
}

CASE(numa_engines_own_node_mask_is_a_bound, AUX WORKERS " PLACE_PROCESS=*", IN_VM) {
    set_mask(0, span(8, 15));
    EXPECT_MASK(actor_start(LIGHT)->tid, span(9, 15));
    EXPECT_KEEPS(getpid(), span(8, 15), 0);
}

static void bind_to_second_node(void *by_memory) {
    enum { MPOL_BIND = 2 };
    if (by_memory)
        EXPECT(!syscall(SYS_set_mempolicy, MPOL_BIND, &(unsigned long){1 << 1}, 64));
    else
        set_mask(0, span(8, 15));
}

CASE(numa_workers_stay_on_the_node_that_the_engine_chose, TEAM, IN_VM) {
    struct actor *host = start_host_on(0);
    struct actor *by_mask = start_worker(), *by_memory = start_worker(), *unbound = start_worker();
    actor_do(by_mask, bind_to_second_node, NULL);
    actor_do(by_memory, bind_to_second_node, by_memory);
    EVENTUALLY((mask_of(by_mask->tid) | mask_of(by_memory->tid)) == (CPU(8) | CPU(10)));
    EXPECT_MASK(host->tid, CPU(0));
    EVENTUALLY(!(mask_of(unbound->tid) & span(8, 15)));
}

CASE(smt_forked_python_ranks_settle_apart, ALL_AUTO " PLACE_THREADS=auto PLACE_LOG=off",
     .whole_machine = true) {
    execl("/usr/bin/python3", "python3", "-IS", "/test/ranks.py", NULL);
    EXPECT(false);
}

/* The machine is this one, with two GPUs added to each node. */
CASE(numa_process_for_each_gpu_keeps_a_core_near_it, "", .whole_machine = true, .seconds = 390) {
    const char *seconds = getenv("HOLD_SECONDS");
    FILE *script = popen("sh", "w"); /* NOLINT(cert-env33-c) */
    fprintf(script, "set -e; exec >/gpus; /test/placectl capture | grep -vx end\n");
    for (int gpu = 0; gpu < 4; gpu++)
        fprintf(script,
                "printf 'sys/bus/pci/devices/0000:0%d:00.0/%%s\\n' 'class = 0x030200' "
                "'vendor = 0x10de' 'numa_node = %d' 'local_cpulist = %s'\n",
                gpu + 1, gpu / 2, gpu / 2 ? "8-15" : "0-7");
    fprintf(script, "echo end\n");
    EXPECT(!pclose(script));
    execl("/bin/env", "env", "PLACE_DEFAULT=auto", "PLACE_SYSROOT=/gpus", "/usr/bin/python3", "-IS",
          "/test/ranks.py", seconds ? seconds : "2", NULL);
    EXPECT(false);
}
