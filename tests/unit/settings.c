#include "tests/unit/unit.h"

static struct settings settings;
static char complaint[400];

static void note(const char *line) {
    struct text text = TEXT(complaint);
    text_add(&text, "%s", line);
}

#define READ(...)                                                                                  \
    settings_read(memset(&settings, 0, sizeof settings), (char *[]){__VA_ARGS__, NULL}, MODE_OFF,  \
                  note)

static char *const wrong[] = {"PLACE_AUX_CPUS=yes",      "PLACE_AUX_CPUS=,",
                              "PLACE_HOST_CPUS=9000",    "PLACE_WORKER_CPUS=4-2",
                              "PLACE_WORKER_COUNT=-1",   "PLACE_WORKER_COUNT=1.5",
                              "PLACE_RULES=boss:name=x", "PLACE_RULES=host:tid=1",
                              "PLACE_RULES=host:name=",  "PLACE_RULES=host",
                              "PLACE_REPLICA=2/2",       "PLACE_REPLICA=1",
                              "PLACE_SWEEP_MS=1s",       "PLACE_LOG=\033[31mloud",
                              "PLACE_AUX=auto"};

START_TEST(wrong_value_is_named_and_off) {
    ck_assert_int_eq(READ(wrong[_i]), 1);
    ck_assert(!strncmp(complaint, wrong[_i], strcspn(wrong[_i], "=")) &&
              !strchr(complaint, '\033'));
    ck_assert(!settings_any_cpus_on(&settings) && !settings.count_mode && !settings.rules.count &&
              !settings.replica.count);
    ck_assert(settings.sweep_ms == 100 && settings.log == LOG_WARN);
}
END_TEST

START_TEST(default_gives_way_to_any_value_even_a_wrong_one) {
    ck_assert(!READ("PLACE_WAIT=sleep", "PLACE_HOST_CPUS=off", "PLACE_DEFAULT= Auto"));
    ck_assert(settings.threads_mode == MODE_AUTO && settings.aux.mode == MODE_AUTO &&
              settings.workers.mode == MODE_AUTO);
    ck_assert(settings.wait == WAIT_SLEEP && settings.host.mode == MODE_OFF);
    ck_assert_int_eq(READ("PLACE_DEFAULT=auto", "PLACE_THREADS=0", "PLACE_WAIT=false"), 2);
    ck_assert(!settings.threads_mode && !settings.wait && settings.aux.mode == MODE_AUTO);
    ck_assert_int_eq(READ("PLACE_DEFAULT=auto", (char *)format("PLACE_HOST_CPUS=%04096d", 1),
                          (char *)format("PLACE_THREADS=%04096d", 1)),
                     2);
    ck_assert(!settings.host.mode && !settings.threads_mode && settings.wait == WAIT_AUTO);
    ck_assert(READ("PLACE_DEFAULT=1") == 1 && !settings_any_on(&settings));
}
END_TEST

START_TEST(values_as_people_type_them) {
    ck_assert(!READ("PLACE_AUX_CPUS= Auto\r", "PLACE_HOST_CPUS=\"2, 0,\"", "PLACE_WORKER_CPUS=",
                    "PLACE_REPLICA=1 / 4", "PLACE_RULES= Heavy : Name = copy * ,keep:lib=x,\r",
                    "PLACE_LOG=INFO ", "PLACE_SWEEP_MS= 0"));
    ck_assert(settings.aux.mode == MODE_AUTO && settings.workers.mode == MODE_OFF &&
              settings.log == LOG_INFO);
    ck_assert(settings.replica.index == 1 && settings.replica.count == 4 && !settings.sweep_ms);
    ck_assert_str_eq(list_text(&settings.host.order), "2,0");
    ck_assert(rules_first(&settings.rules, rules_match(&settings.rules, KEY_NAME, "copy 1")) ==
              RULE_HEAVY);
}
END_TEST

START_TEST(overlong_value_is_refused) {
    ck_assert_int_eq(READ((char *)format("PLACE_AUX_CPUS=%04096d", 1)), 1);
    ck_assert(strstr(complaint, "longer than 4095") && strlen(complaint) < 120);
}
END_TEST

static void expect_replica(int complaints, int index, int count) {
    ck_assert(!complaints && settings.replica.index == index && settings.replica.count == count);
}

START_TEST(launchers) {
    expect_replica(READ("LOCAL_RANK=2", "LOCAL_WORLD_SIZE=4", "SLURM_LOCALID=0"), 2, 4);
    expect_replica(READ("LOCAL_RANK=2", "LOCAL_WORLD_SIZE=4", "PLACE_REPLICA=off"), 0, 0);
    expect_replica(READ("LOCAL_RANK=2"), 0, 0);
    expect_replica(READ("OMPI_COMM_WORLD_LOCAL_RANK=1", "OMPI_COMM_WORLD_LOCAL_SIZE=2"), 1, 2);
    expect_replica(READ("OMPI_COMM_WORLD_LOCAL_RANK=1", "OMPI_COMM_WORLD_LOCAL_SIZE=2",
                        "OMPI_MCA_orte_bound_at_launch=1"),
                   0, 0);
    expect_replica(READ("SLURM_LOCALID=3", "SLURM_NODEID=3", "SLURM_STEP_TASKS_PER_NODE=2(x3),4,1"),
                   3, 4);
    expect_replica(READ("SLURM_LOCALID=0", "SLURM_NODEID=0", "SLURM_TASKS_PER_NODE=4"), 0, 0);
}
END_TEST

START_TEST(another_replica_takes_its_own_list) {
    char cause[200];
    struct text fault = TEXT(cause);
    expect_replica(READ("PLACE_REPLICA=0/2", "PLACE_HOST_CPUS=0-1|4-5"), 0, 2);
    ck_assert(settings_change(&settings, (char[]){"PLACE_REPLICA=1/2"}, &fault));
    ck_assert_str_eq(set_text(&settings.host.set), "4-5");
    ck_assert(!settings_change(&settings, (char[]){"PLACE_REPLICA=2/3"}, &fault));
    ck_assert(strstr(cause, "fewer lists than there are replicas"));
}
END_TEST

void add_settings_tests(TCase *tests) {
    tcase_add_loop_test(tests, wrong_value_is_named_and_off, 0, COUNT_OF(wrong));
    tcase_add_test(tests, default_gives_way_to_any_value_even_a_wrong_one);
    tcase_add_test(tests, values_as_people_type_them);
    tcase_add_test(tests, overlong_value_is_refused);
    tcase_add_test(tests, launchers);
    tcase_add_test(tests, another_replica_takes_its_own_list);
}
