/* The doctor's rules, for what a test cannot make happen on its own machine. */
#include "shim/ctl/doctor/findings.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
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
    engine = (struct engine_symptoms){.process = {.pid = 42, .has_width[RUNTIME_GGML] = true},
                                      .runtime = RUNTIME_GGML,
                                      .workers = 1,
                                      .spins = true,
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
        all = format("%s%s: %s; ", all, findings.list[i].id, findings.list[i].remedy.fix);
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
    ck_assert_str_eq(diagnose(), "low-power-cores: placectl run -- COMMAND; ");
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
    engine.process.quota.thousandths = 500;
    engine.throttlings = 19;
    strcpy(engine.process.quota.file, "/sys/fs/cgroup/a b/cpu.max");
    ck_assert_str_eq(diagnose(),
                     "needs-more-cpu: echo max | sudo tee '/sys/fs/cgroup/a b/cpu.max'; ");
}
END_TEST

#define RUN "placectl run -- COMMAND"

/* What each runtime is told under a quota of 2 CPUs, and beside neighbours that leave it 2. */
static const struct {
    enum runtime_id runtime, beside;
    char *variable;
    const char *under_quota, *with_neighbours;
} promises[] = {
    {RUNTIME_NONE, 0, NULL, "# set it to 2", "# set it to 2"},
    {RUNTIME_GGML, RUNTIME_GNU_OPENMP, "OMP_NUM_THREADS=8", RUN, RUN},
    {RUNTIME_ONNX, RUNTIME_OPENBLAS, "OMP_NUM_THREADS=8", RUN, RUN},
    {RUNTIME_CTRANSLATE2, RUNTIME_GNU_OPENMP, NULL, RUN, RUN},
    {RUNTIME_PYTORCH, RUNTIME_GNU_OPENMP, NULL, RUN, RUN},
    {RUNTIME_PYTORCH, RUNTIME_LLVM_OPENMP, "MKL_NUM_THREADS=8", "MKL_NUM_THREADS=2 COMMAND", RUN},
    {RUNTIME_OPENVINO, 0, NULL, RUN, "# set it to 2"},
    {RUNTIME_GNU_OPENMP, 0, "OMP_NUM_THREADS=8", "OMP_NUM_THREADS=2 COMMAND", RUN},
    {RUNTIME_GNU_OPENMP, 0, "OMP_WAIT_POLICY=active", RUN, "OMP_WAIT_POLICY=passive COMMAND"},
    {RUNTIME_LLVM_OPENMP, 0, "KMP_BLOCKTIME=9", RUN, "OMP_WAIT_POLICY=passive COMMAND"},
    {RUNTIME_OPENBLAS, 0, NULL, RUN, "OPENBLAS_NUM_THREADS=2 COMMAND"},
};

static void load(enum runtime_id runtime, enum runtime_id beside, char *variable) {
    begin("", "0-7");
    engine.runtime = runtime;
    engine.process.loaded[runtime] = engine.process.loaded[beside] = true;
    remedy_read_environment(&engine, (char *[]){variable, NULL});
}

static void add_quota(void) {
    engine.load = 2;
    engine.process.quota.thousandths = 2000;
    engine.throttlings = 19;
}

static void add_neighbours(void) {
    engine.load = 2;
    engine.others_load = 6;
}

static void add_library(const char *setting) {
    struct levers levers = runtime_table[engine.runtime].levers;
    levers.wait = LEVER_LIVE;
    levers.width = engine.process.has_width[engine.runtime] ? LEVER_LIVE : LEVER_NONE;
    engine.process.has_library = true;
    engine.process.library = (struct engine){
        .answer = "",
        .enabled = true,
        .settings = {setting},
        .teams = {{.runtime = runtime_table[engine.runtime].name, .levers = levers}},
        .team_count = 1};
}

START_TEST(libplace_is_offered_only_where_it_has_the_lever) {
    load(promises[_i].runtime, promises[_i].beside, promises[_i].variable);
    add_quota();
    ck_assert_str_eq(diagnose(), format("throttled: %s; ", promises[_i].under_quota));
    load(promises[_i].runtime, promises[_i].beside, promises[_i].variable);
    add_neighbours();
    ck_assert_str_eq(diagnose(), format("busy-neighbour: %s; ", promises[_i].with_neighbours));
}
END_TEST

START_TEST(only_a_live_lever_needs_no_restart_and_none_is_offered_twice) {
    load(RUNTIME_GGML, 0, NULL);
    add_quota();
    add_library("PLACE_THREADS=off");
    ck_assert_str_eq(diagnose(),
                     "throttled: placectl set 42 PLACE_THREADS=auto && placectl on 42; ");
    engine.runtime = RUNTIME_ONNX;
    ck_assert_str_eq(diagnose(), "throttled: PLACE_THREADS=auto " RUN "; ");
    add_library("PLACE_THREADS=auto");
    ck_assert(text_glob("throttled: placectl set 42 PLACE_WAIT=auto *", diagnose()));
    engine.process.library.settings[1] = "PLACE_WAIT=auto";
    ck_assert_str_eq(diagnose(), "throttled: # set it to 2; ");

    load(RUNTIME_GNU_OPENMP, 0, NULL);
    add_neighbours();
    add_library("PLACE_WAIT=off");
    ck_assert(text_glob("*: placectl set 42 PLACE_WAIT=auto *", diagnose()));
    add_library("PLACE_WAIT=auto");
    ck_assert_str_eq(diagnose(), "busy-neighbour: OMP_WAIT_POLICY=passive COMMAND; ");
    engine.spins = false;
    ck_assert_str_eq(diagnose(), "busy-neighbour: top -i; ");
}
END_TEST

START_TEST(more_threads_than_cpus_are_a_count_that_stays_or_several_pools) {
    load(RUNTIME_PYTORCH, RUNTIME_GNU_OPENMP, NULL);
    engine.busy_threads = 15;
    ck_assert_str_eq(diagnose(), "too-many-threads: " RUN "; ");
    add_library("PLACE_WAIT=auto"); /* 8 is the count that it has */
    ck_assert_str_eq(diagnose(), "too-many-threads: OMP_NUM_THREADS=4 COMMAND; ");
    engine.process.library = (struct engine){0};
    engine.process.has_library = false;
    engine.process.loaded[RUNTIME_OPENBLAS] = true;
    ck_assert_str_eq(diagnose(), "spinning: " RUN "; ");
    add_library("PLACE_WAIT=auto");
    ck_assert_str_eq(diagnose(),
                     "spinning: OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=4 COMMAND; ");
    engine.busy_threads = 16;
    ck_assert(text_starts(diagnose(), "too-many-threads"));
    add_quota();
    ck_assert_str_eq(diagnose(), "throttled: OMP_NUM_THREADS=2 COMMAND; ");
}
END_TEST

START_TEST(width_is_offered_whatever_count_the_program_or_its_workers_have) {
    load(RUNTIME_PYTORCH, RUNTIME_GNU_OPENMP, "OMP_NUM_THREADS=8");
    engine.process.has_width[RUNTIME_PYTORCH] = true;
    engine.workers = 2;
    add_quota();
    ck_assert_str_eq(diagnose(), "throttled: " RUN "; ");
    add_library("PLACE_THREADS=off");
    engine.workers = 1;
    ck_assert(text_glob("*: placectl set 42 PLACE_THREADS=auto *", diagnose()));
}
END_TEST

START_TEST(lever_that_the_library_does_not_hold_needs_a_restart) {
    load(RUNTIME_ONNX, 0, NULL);
    add_neighbours();
    add_library("PLACE_WAIT=off");
    ck_assert(text_glob("*: placectl set 42 PLACE_WAIT=auto *", diagnose()));
    engine.process.library.teams->levers.wait = LEVER_NONE;
    ck_assert_str_eq(diagnose(), "busy-neighbour: PLACE_WAIT=auto " RUN "; ");
}
END_TEST

START_TEST(throttling_counts_though_few_threads_are_seen_to_wait) {
    load(RUNTIME_CTRANSLATE2, RUNTIME_GNU_OPENMP, NULL);
    add_quota();
    engine.runnable = 2;
    engine.throttled = 0.01;
    ck_assert_str_eq(diagnose(), "");
    engine.throttled = 1;
    ck_assert_str_eq(diagnose(), "throttled: " RUN "; ");
}
END_TEST

START_TEST(workers_share_the_quota_and_one_finding) {
    load(RUNTIME_PYTORCH, RUNTIME_GNU_OPENMP, NULL);
    add_quota();
    engine.workers = 2;
    ck_assert_str_eq(diagnose(), "throttled: OMP_NUM_THREADS=1 COMMAND; ");
    findings_add_engine(&findings, &system_symptoms, &engine);
    ck_assert_uint_eq(findings.count, 1);
    engine.process.service++;
    findings_add_engine(&findings, &system_symptoms, &engine);
    ck_assert_uint_eq(findings.count, 2);
}
END_TEST

START_TEST(count_that_it_has_is_never_prescribed) {
    load(RUNTIME_LIGHTGBM, RUNTIME_GNU_OPENMP, "OMP_NUM_THREADS=2");
    add_quota();
    engine.spins = false;
    ck_assert_str_eq(diagnose(), "throttled: OMP_NUM_THREADS=1 COMMAND; ");
    engine.given_count = 1;
    ck_assert_str_eq(diagnose(), "throttled: # set it to 1; ");
}
END_TEST

START_TEST(narrowed_service_needs_more_cpu) {
    load(RUNTIME_PYTORCH, RUNTIME_GNU_OPENMP, NULL);
    engine.process.has_width[RUNTIME_PYTORCH] = true;
    add_library("PLACE_THREADS=auto");
    engine.process.library.teams->width = 1;
    engine.busy_threads = 12;
    ck_assert(text_glob("needs-more-cpu: # *CPUs*; ", diagnose()));
    add_quota();
    ck_assert(text_glob("needs-more-cpu: echo *; ", diagnose()));
    engine.process.library.pool.threads = 12;
    ck_assert_str_eq(diagnose(), "throttled: OMP_NUM_THREADS=2 COMMAND; ");
}
END_TEST

START_TEST(workers_are_no_other_programs_and_get_the_library_first) {
    load(RUNTIME_ONNX, 0, NULL);
    add_neighbours();
    engine.workers = 4;
    engine.workers_load = 6;
    ck_assert_str_eq(diagnose(), "busy-neighbour: " RUN "; ");
    ck_assert(text_starts(findings.list->evidence, "The service's other workers use 6.0 of"));
    engine.others_load = 0;
    add_quota();
    ck_assert_str_eq(diagnose(), "throttled: " RUN "; ");
}
END_TEST

START_TEST(worker_count_is_offered_where_the_number_follows_from_the_node) {
    for (int processes = 1; processes < 80; processes++) {
        load(RUNTIME_OPENBLAS, 0, NULL);
        add_quota();
        engine.allowed = engine.cpus;
        engine.node_cpus = 32;
        engine.processes = processes;
        findings.count = 0;
        findings_add_service(&findings, &engine);
        ck_assert_uint_eq(findings.count, abs(processes - 32) < 2 || abs(processes - 64) < 2);
    }
}
END_TEST

void add_finding_tests(TCase *tests) {
    tcase_add_test(tests, count_that_it_has_is_never_prescribed);
    tcase_add_test(tests, narrowed_service_needs_more_cpu);
    tcase_add_test(tests, workers_are_no_other_programs_and_get_the_library_first);
    tcase_add_test(tests, worker_count_is_offered_where_the_number_follows_from_the_node);
    tcase_add_loop_test(tests, libplace_is_offered_only_where_it_has_the_lever, 0,
                        COUNT_OF(promises));
    tcase_add_test(tests, only_a_live_lever_needs_no_restart_and_none_is_offered_twice);
    tcase_add_test(tests, more_threads_than_cpus_are_a_count_that_stays_or_several_pools);
    tcase_add_test(tests, width_is_offered_whatever_count_the_program_or_its_workers_have);
    tcase_add_test(tests, lever_that_the_library_does_not_hold_needs_a_restart);
    tcase_add_test(tests, throttling_counts_though_few_threads_are_seen_to_wait);
    tcase_add_test(tests, workers_share_the_quota_and_one_finding);
    tcase_add_test(tests, siblings_matter_only_beside_an_idle_core);
    tcase_add_test(tests, attach_is_advised_only_where_the_mask_has_an_idle_cpu);
    tcase_add_test(tests, low_power_cores);
    tcase_add_test(tests, memory_and_gpu_on_another_node);
    tcase_add_test(tests, old_swap_is_no_finding);
    tcase_add_test(tests, powersave_is_usual_for_pstate_drivers);
    tcase_add_test(tests, quota_that_the_count_fits);
}
