#include "plan/base/procfs.h"
#include "tests/unit/unit.h"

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
    tcase_add_test(tests, globs);
    tcase_add_test(tests, outside_text_stays_text);
    tcase_add_test(tests, stat_with_an_awkward_name);
}
