/* The capture parser, and through it every sysfs reader and the plan. */
#include "plan/base/mem.h"
#include "plan/cpus/plan.h"
#include "tests/fuzz/fuzz.h"

static struct settings settings;
static struct machine machine;
static struct plan plan;

static void check_plan(struct source *source, size_t size) {
    char buffer[200];
    struct text text = TEXT(buffer);
    memset(&machine, 0, sizeof machine);
    settings.replica = (struct replica){0, (int)(size % 3)};
    settings.gpu.cuda = size % 5 ? NULL : "1,GPU-a";
    if (machine_read(&machine, source, &settings, NULL, &text))
        return;
    rank_read(&machine, source);
    plan_make(&plan, &machine, &settings);
    REQUIRE(plan.hosts.count == 1 && cpuset_within(&plan.host_set, &machine.allowed));
    REQUIRE(cpuset_within(&plan.worker_set, &machine.allowed) &&
            cpuset_within(&plan.spare, &machine.allowed));
    REQUIRE(!cpuset_meets(&plan.spare, &plan.worker_set) &&
            !cpuset_meets(&plan.spare, &plan.host_set));
    cpuset_each (cpu, &machine.allowed)
        plan_explain(&text, &plan, &machine, &settings, cpu);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char cause[200], *content = fuzz_string(data, size);
    struct text fault = TEXT(cause);
    struct source source = {.root = -1, .value = mem_alloc(TABLE_LIMIT)};
    if (!capture_parse(&source.capture, content, &fault))
        check_plan(&source, size);
    source_close(&source);
    free(content);
    return 0;
}
