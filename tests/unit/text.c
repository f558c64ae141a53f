#include "plan/procfs.h"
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

START_TEST(globs) {
    ck_assert(text_glob("llama-*", "llama-server") && text_glob("*", "") &&
              text_glob("a*b*c", "abbbxc"));
    ck_assert(text_glob("cuda[0-9]?", "cuda0f") && text_glob("[!a]", "b") && text_glob("a[", "a["));
    ck_assert(!text_glob("llama", "llama-server") && !text_glob("?", "") &&
              !text_glob("[a-c]", "d"));
}
END_TEST

START_TEST(outside_text_stays_text) {
    const char *raw = "é\"\\x41\033[0m\xff\xc2\x9b\xe2\x82";
    char buffer[100];
    struct text text = TEXT(buffer);
    text_add_safe(&text, raw, 100);
    ck_assert_str_eq(buffer, "é\"\\x5cx41\\x1b[0m\\xff\\xc2\\x9b\\xe2\\x82");
    text_unescape(buffer);
    ck_assert_str_eq(buffer, raw);
    text = TEXT(buffer);
    text_add_json(&text, raw);
    ck_assert_str_eq(buffer, "\"é\\\"\\\\x41\\u001b[0m\\ufffd\\u009b\\ufffd\\ufffd\"");
}
END_TEST

START_TEST(stat_with_an_awkward_name) {
    struct task_stat stat;
    ck_assert(procfs_stat("7 (a) Z (b) S 1 7 7 0 -1 4 0 0 0 0 0 0 0 0 20 0 1 0 4242 0 0 0 0 0 0 0 "
                          "0 0 0 0 0 0 0 0 17 5 0",
                          &stat));
    ck_assert_str_eq(stat.name, "a) Z (b");
    ck_assert(stat.state == 'S' && stat.started == 4242 && stat.cpu == 5);
    ck_assert(!procfs_stat("7 (a) S", &stat));
}
END_TEST

void add_text_tests(TCase *tests) {
    tcase_add_loop_test(tests, list_is_read_in_order_or_refused, 0, COUNT_OF(lists));
    tcase_add_test(tests, any_set_survives_being_written);
    tcase_add_test(tests, hex_masks);
    tcase_add_test(tests, globs);
    tcase_add_test(tests, outside_text_stays_text);
    tcase_add_test(tests, stat_with_an_awkward_name);
}
