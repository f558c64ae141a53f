#include "tests/unit/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static struct text next_text(void) {
    static char buffers[8][CPUSET_TEXT_SIZE];
    static size_t turn;
    return text_in(buffers[turn++ % COUNT_OF(buffers)], sizeof *buffers);
}

const char *format(const char *form, ...) {
    struct text text = next_text();
    va_list args;
    va_start(args, form);
    text_add_va(&text, form, args);
    va_end(args);
    return text.data;
}

const char *set_text(const struct cpuset *set) {
    struct text text = next_text();
    cpuset_format(&text, set);
    return text.data;
}

const char *list_text(const struct cpulist *list) {
    struct text text = next_text();
    cpulist_format(&text, list);
    return text.data;
}

int draw(uint64_t *state, int bound) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (int)((*state >> 33) % (uint64_t)bound);
}

const char *world_cores(int cores, int threads) {
    struct text text = next_text();
    text_add(&text, CPU_DIR "/online = 0-%d\n", cores * threads - 1);
    for (int first = 0, last = threads - 1; first < cores * threads;
         first += threads, last += threads)
        text_add(&text, CPU_DIR "/cpu[%d-%d]/topology/thread_siblings_list = %d-%d\n", first, last,
                 first, last);
    return text.data;
}

static void refuse_complaint(const char *line) {
    ck_abort_msg("%s", line);
}

struct world *world_make(const char *body, const char *words) {
    static struct world world;
    char *environment[16] = {0}, *copy = strdup(words), *rest = copy, cause[200];
    memset(&world, 0, sizeof world);
    for (int i = 0; i < 15 && rest; i++)
        environment[i] = text_split(&rest, ' ');
    settings_read(&world.settings, environment, MODE_AUTO, refuse_complaint);
    free(copy);

    struct source source;
    struct text fault = TEXT(cause);
    int file = memfd_create("capture", 0);
    dprintf(file, "libplace capture 1\n%s\nend\n", body);
    ck_assert_msg(!source_open(&source, format("/proc/self/fd/%d", file), &fault), "%s", cause);
    close(file);
    int error = machine_read(&world.machine, &source, &world.settings, NULL, &fault);
    if (!error) {
        rank_read(&world.machine, &source);
        plan_make(&world.plan, &world.machine, &world.settings);
    }
    source_close(&source);
    return error ? NULL : &world;
}

int main(void) {
    static const struct {
        const char *name;
        void (*add)(TCase *);
    } files[] = {{"text", add_text_tests},          {"settings", add_settings_tests},
                 {"machine", add_machine_tests},    {"properties", add_property_tests},
                 {"decisions", add_decision_tests}, {"stats", add_stats_tests},
                 {"cpuset", add_cpuset_tests},      {"crowding", add_crowding_tests},
                 {"placer", add_placer_tests},      {"search", add_search_tests},
                 {"teams", add_team_tests},         {"findings", add_finding_tests},
                 {"width", add_width_tests},        {"siblings", add_sibling_tests}};
    Suite *suite = suite_create("libplace");
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        TCase *tests = tcase_create(files[i].name);
        tcase_set_timeout(tests, 120);
        files[i].add(tests);
        suite_add_tcase(suite, tests);
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_NORMAL);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
}
