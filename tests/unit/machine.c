/* Kinds of machine that no fixture shows. */
#include "tests/unit/unit.h"

#define GPU(address, vendor)                                                                       \
    PCI_DIR "/" address "/class = 0x030000\n" PCI_DIR "/" address "/vendor = " vendor "\n"
#define TWO_NODES                                                                                  \
    NODE_DIR "/node0/cpulist = 0-3\n" NODE_DIR "/node1/cpulist = 4-7\n" CPU_DIR                    \
             "/cpu[0-3]/topology/physical_package_id = 0\n" CPU_DIR                                \
             "/cpu[4-7]/topology/physical_package_id = 1\n"

static const struct example {
    int cores, threads; /* 0: the files are all in `more` */
    const char *more, *environment, *plan;
} examples[] = {
    /* An old kernel: no cpu/online, and hex masks. */
    {0, 0,
     CPU_DIR "/cpu[0,2]/topology/thread_siblings = 00000005\n" CPU_DIR
             "/cpu[1,3]/topology/thread_siblings = 0a\n" CPU_DIR "/cpu4/online = 0",
     "", "0|1|2"},
    /* Unknown, garbled and contradictory cores. */
    {0, 0, CPU_DIR "/online = 0-3", "", "0|1-3|"},
    {0, 0,
     CPU_DIR "/online = 0-3\n" CPU_DIR "/cpu[0-1]/topology/thread_siblings_list = 0-1\n" CPU_DIR
             "/cpu2/topology/thread_siblings_list = junk\n" CPU_DIR
             "/cpu3/topology/thread_siblings_list = 0",
     "", "0||1"},
    {0, 0,
     CPU_DIR "/online = 0-2\n" CPU_DIR "/cpu0/topology/thread_siblings_list = 0\n" CPU_DIR
             "/cpu1/topology/thread_siblings_list = 1-2\n" CPU_DIR
             "/cpu2/topology/thread_siblings_list = 2",
     "", "0|1|"},
    /* The last core is spared only past eight. */
    {8, 1, "", "", "0|1-7|"},
    {9, 1, "", "", "0|1-7|8"},
    /* An incomplete ranking is skipped. */
    {3, 1,
     CPU_DIR "/cpu2/acpi_cppc/highest_perf = 200\n" CPU_DIR "/cpu1/acpi_cppc/highest_perf = 100",
     "", "0|1-2|"},
    /* A container on efficiency cores uses them all. */
    {8, 1,
     "sys/devices/cpu_core/cpus = 0-3\nsys/devices/cpu_atom/cpus = 4-7\nproc/self/status = "
     "Cpus_allowed_list: 4-7",
     "", "4|5-7|"},
    /* The smallest quota up the tree counts. */
    {8, 1,
     "proc/self/cgroup = 0::/a/b\nsys/fs/cgroup/a/b/cpu.max = max 100000\nsys/fs/cgroup/a/cpu.max "
     "= 350000 100000\n"
     "sys/fs/cgroup/cpu.max = 600000 100000",
     "", "0|1-3|4-7"},
    /* The quota of our cgroup namespace says nothing of a group outside it. */
    {4, 1, "proc/self/cgroup = 0::/../b\nsys/fs/cgroup/cpu.max = 50000 100000", "", "0|1-3|"},
    {4, 1, "sys/fs/cgroup/cpu.max = 50000 100000", "", "0||1-3"},
    /* Packages that share a node, or have none, are one. */
    {4, 1,
     NODE_DIR "/node0/cpulist = 0-3\n" CPU_DIR
              "/cpu[0-1]/topology/physical_package_id = 0\n" CPU_DIR
              "/cpu[2-3]/topology/physical_package_id = 1",
     "", "0|1-3|"},
    {8, 1, TWO_NODES, "", "0|1-3|4-7"},
    /* The GPU's node, if it is allowed. */
    {8, 1, TWO_NODES GPU("1", "0x10de") PCI_DIR "/1/numa_node = 1", "", "4|5-7|0-3"},
    {8, 1, TWO_NODES GPU("1", "0x10de") PCI_DIR "/1/numa_node = 1",
     "CUDA_VISIBLE_DEVICES=", "0|1-3|4-7"},
    {8, 1,
     TWO_NODES GPU("1", "0x10de") PCI_DIR
     "/1/numa_node = 1\nproc/self/status = Cpus_allowed_list: 1-3",
     "", "1|2-3|"},
    {8, 1,
     TWO_NODES GPU("1", "0x10de") GPU("2", "0x10de") PCI_DIR
     "/2/numa_node = 1\n"
     "proc/driver/nvidia/gpus/1/information = GPU UUID: "
     "GPU-aa11\nproc/driver/nvidia/gpus/2/information = GPU UUID: GPU-bb22",
     "CUDA_VISIBLE_DEVICES=GPU-bb", "4|5-7|1-3"},
    {8, 1,
     TWO_NODES GPU("1", "0x10de") GPU("2", "0x10de") PCI_DIR
     "/2/numa_node = 1\nproc/driver/nvidia/gpus/2/information =",
     "CUDA_VISIBLE_DEVICES=0", "4|5-7|1-3"},
    {8, 1,
     TWO_NODES GPU("1", "0x10de") GPU("2", "0x1002") GPU("3", "0x1002") PCI_DIR "/3/numa_node = 1",
     "HIP_VISIBLE_DEVICES=1", "4|5-7|1-3"},
    /* The busiest vector's core: never the host's, and a worker's only on a small machine. */
    {5, 1,
     GPU("1", "0x1002") PCI_DIR "/1/msi_irqs/[40-41] = msix\n"
                                "proc/interrupts = CPU0 CPU1 CPU2 CPU3 CPU4\\x0a40: 0 0 3 0 0 "
                                "a\\x0a41: 900 0 0 0 0 b\\x0aLOC: 1 1 1 1 1",
     "", "1|2-4|0"},
    {4, 1, GPU("1", "0x10de") PCI_DIR "/1/irq = 16\nproc/irq/16/smp_affinity_list = 0", "",
     "1|0,2-3|"},
    /* A rank that its launcher has bound is left whole. */
    {8, 1, "", "LOCAL_RANK=1 LOCAL_WORLD_SIZE=2", "4|5-7|"},
    {8, 1, "proc/self/status = Cpus_allowed_list: 4-7", "LOCAL_RANK=1 LOCAL_WORLD_SIZE=2",
     "4|5-7|"},
    /* auto makes way for a LIST. */
    {4, 2, "", "PLACE_WORKER_CPUS=0,2", "4|0,2|5-7"},
    {4, 1, "", "PLACE_AUX_CPUS=0", "1|2-3|0"},
    {4, 1, "", "PLACE_HOST_CPUS=3,1", "3,1|0,2|"},
};

START_TEST(machine_gets_its_plan) {
    const struct example *example = &examples[_i];
    const char *cores = example->cores ? world_cores(example->cores, example->threads) : "";
    const struct plan *plan =
        &world_make(format("%s%s", cores, example->more), example->environment)->plan;
    ck_assert_str_eq(format("%s|%s|%s", list_text(&plan->hosts), list_text(&plan->workers),
                            set_text(&plan->spare)),
                     example->plan);
}
END_TEST

START_TEST(no_cpu_is_no_machine) {
    ck_assert(!world_make("proc/version = 1", ""));
    ck_assert(!world_make(CPU_DIR "/online = 0-9000", ""));
    ck_assert(!world_make(CPU_DIR "/online = 0\n" CPU_DIR "/cpu8192/online = 1", ""));
}
END_TEST

void add_machine_tests(TCase *tests) {
    tcase_add_loop_test(tests, machine_gets_its_plan, 0, COUNT_OF(examples));
    tcase_add_test(tests, no_cpu_is_no_machine);
}
