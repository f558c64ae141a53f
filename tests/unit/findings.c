/* The doctor's rules, for what a test cannot make happen on its own machine. */
#include "shim/ctl/doctor/findings.h"
#include "tests/unit/unit.h"

#include <string.h>

static struct machine_symptoms system_symptoms;
static struct engine_symptoms engine;
static struct findings findings;

/* Four cores of two CPUs, with a busy thread on each of `busy`. */
static void begin(const char *more_files, const char *busy) {
    const struct world *world = world_make(format("%s%s", world_cores(4, 2), more_files), "");
    struct cpuset cpus;
    cpuset_parse(&cpus, NULL, busy);
    system_symptoms = (struct machine_symptoms){.machine = &world->machine, .seconds = 2};
    engine = (struct engine_symptoms){.pid = 42,
                                      .command = "engine",
                                      .count_control = COUNT_BY_RESTART,
                                      .cpus = world->machine.online,
                                      .placeable = world->machine.online,
                                      .busiest = {42, cpuset_next(&cpus, 0), 1, 0}};
    engine.load = engine.runnable = engine.busy_threads = cpuset_count(&cpus);
    cpuset_each (cpu, &engine.cpus) {
        engine.on_cpu[cpu] = cpuset_has(&cpus, cpu);
        system_symptoms.idle[cpu] = 1 - engine.on_cpu[cpu];
    }
}

/* Each finding's id and fix. */
static const char *diagnose(void) {
    const char *all = "";
    findings.count = 0;
    findings_add_engine(&findings, &system_symptoms, &engine);
    findings_add_machine(&findings, &system_symptoms);
    for (size_t i = 0; i < findings.count; i++)
        all = format("%s%s: %s; ", all, findings.list[i].id, findings.list[i].fix);
    return all;
}

#define TWO_NODES NODE_DIR "/node0/cpulist = 0-3\n" NODE_DIR "/node1/cpulist = 4-7\n"

START_TEST(siblings_matter_only_beside_an_idle_core) {
    begin("", "0,2,4,6");
    ck_assert_str_eq(diagnose(), "");
    begin("", "0-7");
    ck_assert_str_eq(diagnose(), "");
    begin("", "0-2");
    ck_assert_str_eq(diagnose(), "shared-core: placectl attach 42; ");
}
END_TEST

START_TEST(attach_is_advised_only_where_the_mask_has_an_idle_cpu) {
    begin("", "0-1");
    cpuset_parse(&engine.placeable, NULL, "0-1,6");
    ck_assert_str_eq(diagnose(), "shared-core: placectl attach 42; ");
    cpuset_parse(&engine.placeable, NULL, "0-1");
    ck_assert_str_eq(diagnose(), "shared-core: taskset -a -p -c 0,2 42; ");

    begin("", "0,2");
    engine.busiest.wait = engine.helpers_load = 0.1;
    ck_assert_str_eq(diagnose(), "shared-cpu: placectl attach 42; ");
    cpuset_parse(&engine.placeable, NULL, "0,2");
    ck_assert_str_eq(diagnose(), "");
}
END_TEST

START_TEST(low_power_cores) {
    begin("sys/devices/cpu_lowpower/cpus = 6-7", "0-7");
    ck_assert_str_eq(diagnose(), "low-power-cores: placectl run -- engine; ");
    begin("sys/devices/cpu_lowpower/cpus = 6-7", "0,2,4");
    ck_assert_str_eq(diagnose(), "");
}
END_TEST

START_TEST(memory_and_gpu_on_another_node) {
    static struct gpu gpu;
    begin(TWO_NODES, "0,2");
    engine.node_kib[0] = engine.node_kib[1] = 1000;
    ck_assert_str_eq(diagnose(), "");
    engine.node_kib[1] = 9000;
    engine.gpu = &gpu;
    cpuset_parse(&gpu.near, NULL, "4-7");
    ck_assert_str_eq(diagnose(), "remote-memory: sudo migratepages 42 1 0; "
                                 "remote-gpu: taskset -a -p -c 4-7 42; ");
}
END_TEST

START_TEST(old_swap_is_no_finding) {
    begin("", "0,2");
    engine.swapped_kib = 1 << 20;
    ck_assert_str_eq(diagnose(), "");
    engine.major_faults = 900;
    system_symptoms.stolen[0] = system_symptoms.idle[0] = 0.4;
    ck_assert(text_glob("swapping: *; stolen-time: *", diagnose()));
}
END_TEST

START_TEST(powersave_is_usual_for_pstate_drivers) {
    begin("", "0,2");
    strcpy(system_symptoms.governor, "powersave");
    strcpy(system_symptoms.frequency_driver, "intel_pstate");
    ck_assert_str_eq(diagnose(), "");
    strcpy(system_symptoms.energy_preference, "power");
    ck_assert(text_starts(diagnose(), "power-saving"));
}
END_TEST

START_TEST(quota_that_the_count_fits) {
    begin("", "0");
    engine.load = 0.5;
    engine.quota = 500;
    engine.throttlings = 19;
    strcpy(engine.quota_file, "/sys/fs/cgroup/a b/cpu.max");
    ck_assert_str_eq(diagnose(), "throttled: echo max | sudo tee '/sys/fs/cgroup/a b/cpu.max'; ");
}
END_TEST

void add_finding_tests(TCase *tests) {
    tcase_add_test(tests, siblings_matter_only_beside_an_idle_core);
    tcase_add_test(tests, attach_is_advised_only_where_the_mask_has_an_idle_cpu);
    tcase_add_test(tests, low_power_cores);
    tcase_add_test(tests, memory_and_gpu_on_another_node);
    tcase_add_test(tests, old_swap_is_no_finding);
    tcase_add_test(tests, powersave_is_usual_for_pstate_drivers);
    tcase_add_test(tests, quota_that_the_count_fits);
}
