#include "tests/unit/unit.h"

static const char *const lists[][2] = {{"24,26-31", "24,26-31"},
                                       {" 3 , 1 - 2 ,\r", "3,1-2"},
                                       {"1 2", "1-2"},
                                       {"5,5,4-6", "5,4,6"},
                                       {"0-9:2/4", "0-1,4-5,8-9"},
                                       {"8191", "8191"},
                                       {"", ""},
                                       {"8192", NULL},
                                       {"3-1", NULL},
                                       {"-1", NULL},
                                       {"1-", NULL},
                                       {"0x3", NULL},
                                       {"1;2", NULL},
                                       {"0-9:0/0", NULL},
                                       {"1.5", NULL},
                                       {"99999999999999999999999", NULL}};

START_TEST(list_is_read_in_order_or_refused) {
    static struct cpulist order;
    struct cpuset set;
    const char *fault = cpuset_parse(&set, &order, lists[_i][0]);
    ck_assert_pstr_eq(fault ? NULL : list_text(&order), lists[_i][1]);
}
END_TEST

START_TEST(any_set_survives_being_written) {
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        struct cpuset set = {0}, back;
        for (int i = draw(&seed, 3000); i > 0; i--)
            cpuset_add(&set, draw(&seed, 1 + round * 41));
        ck_assert(!cpuset_parse(&back, NULL, set_text(&set)) && cpuset_equal(&set, &back));
    }
}
END_TEST

START_TEST(hex_masks) {
    struct cpuset set;
    ck_assert(cpuset_parse_mask(&set, "1,00000000,80000003"));
    ck_assert_str_eq(set_text(&set), "0-1,31,64");
    ck_assert(!cpuset_parse_mask(&set, "") && !cpuset_parse_mask(&set, "0-3"));
}
END_TEST

/* A set beside the plain array that it must agree with. */
struct twin {
    struct cpuset set;
    bool has[CPU_LIMIT];
};

static void put(struct twin *twin, int cpu, bool member) {
    (member ? cpuset_add : cpuset_remove)(&twin->set, cpu);
    twin->has[cpu] = member;
}

static void change(struct twin *twin, const struct twin *other, uint64_t *seed) {
    /* What each operation makes of a CPU that is in neither set, ours, the other, and both. */
    static const struct {
        void (*apply)(struct cpuset *, const struct cpuset *);
        bool outcome[4];
    } operations[] = {{cpuset_and, {0, 0, 0, 1}},
                      {cpuset_or, {0, 1, 1, 1}},
                      {cpuset_minus, {0, 1, 0, 0}},
                      {cpuset_copy, {0, 0, 1, 1}}};
    int which = draw(seed, 10);
    if (which >= (int)COUNT_OF(operations)) {
        int cpu = which == 9 ? cpuset_next(&twin->set, 0) : draw(seed, CPU_LIMIT >> draw(seed, 12));
        put(twin, cpu < 0 ? 0 : cpu, which != 9);
        return;
    }
    operations[which].apply(&twin->set, &other->set);
    for (int cpu = 0; cpu < CPU_LIMIT; cpu++)
        twin->has[cpu] = operations[which].outcome[twin->has[cpu] + 2 * other->has[cpu]];
}

static void check_twins(const struct twin *a, const struct twin *b) {
    int count = 0, common = 0, differing = 0, wrong = 0, first = -1;
    for (int cpu = CPU_LIMIT; cpu-- > 0;) {
        wrong += cpuset_has(&a->set, cpu) != a->has[cpu];
        count += a->has[cpu];
        common += a->has[cpu] && b->has[cpu];
        differing += a->has[cpu] != b->has[cpu];
        first = a->has[cpu] ? cpu : first;
    }
    ck_assert(!wrong && cpuset_count(&a->set) == count && cpuset_empty(&a->set) == !count);
    ck_assert(cpuset_next(&a->set, 0) == first &&
              cpuset_single(&a->set) == (count == 1 ? first : -1));
    ck_assert(cpuset_meets(&a->set, &b->set) == (common > 0) &&
              cpuset_within(&a->set, &b->set) == (common == count));
    ck_assert(cpuset_equal(&a->set, &b->set) == !differing &&
              (cpuset_hash(&a->set) == cpuset_hash(&b->set)) == !differing);
}

START_TEST(sets_agree_with_plain_arrays) {
    static struct twin twins[2];
    uint64_t seed = 1;
    for (int i = 0; i < 2; i++) {
        cpuset_fill(&twins[i].set); /* what a set once held must not show again */
        cpuset_clear(&twins[i].set);
    }
    for (int step = 0; step < 3000; step++) {
        int which = draw(&seed, 2);
        change(&twins[which], &twins[!which], &seed);
        check_twins(&twins[which], &twins[!which]);
    }
}
END_TEST

START_TEST(kernel_masks) {
    struct cpuset set = {.words = {5, 1, 0, 7}};
    unsigned long mask[4] = {9, 9, 9, 9};
    ck_assert(cpuset_import(&set, 3 * sizeof *mask) && cpuset_size(&set) == 2 * sizeof *mask);
    ck_assert_str_eq(set_text(&set), "0,2,64");
    cpuset_export(&set, mask, sizeof *mask);
    ck_assert(mask[0] == 5 && mask[1] == 9);
    cpuset_export(&set, mask, sizeof mask);
    ck_assert(mask[0] == 5 && mask[1] == 1 && !mask[2] && !mask[3]);
    ck_assert(!cpuset_import(&set, -1) && cpuset_empty(&set));
}
END_TEST

void add_cpuset_tests(TCase *tests) {
    tcase_add_loop_test(tests, list_is_read_in_order_or_refused, 0, COUNT_OF(lists));
    tcase_add_test(tests, any_set_survives_being_written);
    tcase_add_test(tests, hex_masks);
    tcase_add_test(tests, sets_agree_with_plain_arrays);
    tcase_add_test(tests, kernel_masks);
}
