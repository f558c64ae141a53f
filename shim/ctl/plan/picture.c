#include "shim/ctl/plan/picture.h"

#include "plan/base/mem.h"
#include "shim/ctl/common/cli.h"

#include <stdlib.h>
#include <string.h>

enum { CORES_INDENT = 14, REASON_INDENT = 24, FOLD_OVER_CPUS = 64, FOLD_FROM_CORES = 4 };

static const struct mark {
    const char *role, *colour;
    char letter;
} marks[] = {{"host", "1;31", 'H'},
             {"worker", "32", 'W'},
             {"aux", "36", 'a'},
             {"unused", "2", '.'},
             {"not allowed", "2", 'x'}};

static const struct mark *mark_of(const struct survey *survey, int cpu) {
    const struct mark *mark = marks;
    if (!cpuset_has(&survey->machine.allowed, cpu))
        return &marks[COUNT_OF(marks) - 1];
    while (strcmp(mark->role, survey_role(survey, cpu)) != 0)
        mark++;
    return mark;
}

static int by_group(const struct cpu *a, const struct cpu *b) {
    if (a->package != b->package)
        return a->package - b->package;
    if (a->node != b->node)
        return a->node - b->node;
    return (a->l3 < 0 ? CPU_LIMIT : a->l3) - (b->l3 < 0 ? CPU_LIMIT : b->l3);
}

static int by_place(const void *left, const void *right, const void *context) {
    const struct cpu *cpus = context, *a = &cpus[*(const uint16_t *)left],
                     *b = &cpus[*(const uint16_t *)right];
    int order = by_group(a, b);
    return order ? order : a->class != b->class ? (int)a->class - (int)b->class : a->core - b->core;
}

static const struct cpuset *core_of(const struct survey *survey, int cpu) {
    static struct cpuset core;
    cpuset_clear(&core);
    machine_add_core(&survey->machine, &core, cpu);
    return &core;
}

static uint64_t pattern_of(const struct survey *survey, int first) {
    const struct cpuset *core = core_of(survey, first);
    uint64_t pattern = 0;
    cpuset_each (cpu, core)
        pattern = pattern * 131 + (uint64_t)mark_of(survey, cpu)->letter;
    return pattern;
}

static int make_room(int column, int width) {
    return column + width > SCREEN_WIDTH && column > CORES_INDENT
               ? printf("\n%*s", CORES_INDENT, "") - 1
               : column;
}

static int draw_core(const struct survey *survey, int first, int column, int digits) {
    const struct cpuset *core = core_of(survey, first);
    column = make_room(column, 2 + cpuset_count(core) * (digits + 2));
    cpuset_each (cpu, core) {
        const struct mark *mark = mark_of(survey, cpu);
        column = make_room(column, digits + 4);
        column += printf("%s", cpu == first ? " [" : " ");
        fputs(cli_colour(mark->colour), stdout);
        column += printf("%*d%c", digits, cpu, mark->letter);
        fputs(cli_colour("0"), stdout);
    }
    return column + printf("]");
}

/* On a large machine a run of like cores is drawn as its first, a count and its last. */
static void draw_row(const struct survey *survey, const uint16_t *cores, int count, int digits) {
    bool fold = cpuset_count(&survey->machine.online) > FOLD_OVER_CPUS;
    int column = printf("  %-*s", CORES_INDENT - 2,
                        machine_class_name(survey->machine.cpus[cores[0]].class));
    for (int at = 0, end = 0; at < count; at++) {
        column = draw_core(survey, cores[at], column, digits);
        for (end = end > at ? end : at;
             end < count && pattern_of(survey, cores[end]) == pattern_of(survey, cores[at]);)
            end++;
        if (fold && end - at >= FOLD_FROM_CORES) {
            column = make_room(column, 16);
            column += printf(" ..%d more..", end - at - 2);
            at = end - 2;
        }
    }
    putchar('\n');
}

static void draw_heading(const struct survey *survey, const struct cpu *first, int package) {
    const struct machine *machine = &survey->machine;
    printf("%spackage %d", cli_colour("1"), package);
    if (first->node >= 0)
        printf(", node %d", first->node);
    if (first->l3 >= 0) {
        int sharers = 0;
        cpuset_each (cpu, &machine->online)
            sharers += machine->cpus[cpu].l3 == first->l3;
        printf(", L3 cache of %d CPUs", sharers);
    }
    printf("%s\n", cli_colour("0"));
}

static void draw_cores(const struct survey *survey, const struct cpulist *cores) {
    const struct cpu *cpus = survey->machine.cpus, *previous = NULL;
    int digits = 1, package = -1;
    for (int from = 10; cpuset_next(&survey->machine.online, from) >= 0; from *= 10)
        digits++;
    for (int start = 0, end = 0; start < cores->count; start = end) {
        const struct cpu *first = &cpus[cores->cpus[start]];
        while (end < cores->count && !by_group(first, &cpus[cores->cpus[end]]) &&
               cpus[cores->cpus[end]].class == first->class)
            end++;
        package += !previous || previous->package != first->package;
        if (!previous || by_group(previous, first))
            draw_heading(survey, first, package);
        draw_row(survey, cores->cpus + start, end - start, digits);
        previous = first;
    }
    putchar('\n');
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        printf("%s%c%s %s  ", cli_colour(marks[i].colour), marks[i].letter, cli_colour("0"),
               marks[i].role);
    puts("[ ] a core\n");
}

static void draw_summary(const struct survey *survey, int cores) {
    const struct machine *machine = &survey->machine;
    const struct plan *plan = &survey->plan;
    printf("%d CPUs online in %d cores; %d allowed", cpuset_count(&machine->online), cores,
           cpuset_count(&machine->allowed));
    if (machine->quota)
        printf("; quota %.2f CPUs", (double)machine->quota / 1000);
    putchar('\n');
    if (plan->replica.count)
        printf("replica %d/%d, with %d CPUs\n", plan->replica.index, plan->replica.count,
               cpuset_count(&plan->usable));
    if (plan->gpu) {
        int column = printf("%s GPU %s", machine_vendor_name(plan->gpu->vendor),
                            cli_safe(plan->gpu->address));
        if (plan->gpu->interrupt_cpu >= 0)
            column += printf(", interrupts on CPU %d", plan->gpu->interrupt_cpu);
        if (!cpuset_empty(&plan->gpu->near))
            column += printf(", near ");
        cli_wrap(cli_cpus(&plan->gpu->near), column, 2);
    }
    putchar('\n');
}

static void draw_reasons(const struct survey *survey, const struct mark *mark) {
    static struct cpuset left, alike;
    cpuset_clear(&left);
    cpuset_each (cpu, &survey->machine.allowed)
        if (mark_of(survey, cpu) == mark)
            cpuset_add(&left, cpu);
    cpuset_each (first, &left) {
        char *why = cli_format("%s", survey_why(survey, first));
        cpuset_clear(&alike);
        cpuset_each (cpu, &left)
            if (!strcmp(why, survey_why(survey, cpu)))
                cpuset_add(&alike, cpu);
        cpuset_minus(&left, &alike);
        const char *list = cli_cpus(&alike);
        printf("%s%-8s%s", cli_colour(mark->colour), mark->role, cli_colour("0"));
        if (strlen(list) >= REASON_INDENT - 9) {
            cli_wrap(list, 8, 8);
            printf("%*s", REASON_INDENT, "");
        } else {
            printf("%-*s", REASON_INDENT - 8, list);
        }
        cli_wrap(why, REASON_INDENT, REASON_INDENT);
        free(why);
    }
}

void picture_draw(const struct survey *survey) {
    static struct cpulist cores;
    const struct machine *machine = &survey->machine;
    cpuset_each (cpu, &machine->online)
        if (machine->cpus[cpu].core == cpu)
            cpulist_add(&cores, cpu);
    mem_sort(cores.cpus, (size_t)cores.count, sizeof *cores.cpus, by_place, machine->cpus);
    draw_summary(survey, cores.count);
    draw_cores(survey, &cores);
    for (size_t i = 0; i + 1 < COUNT_OF(marks); i++)
        draw_reasons(survey, &marks[i]);
    int workers = survey->plan.workers.count;
    printf("\nGive the engine %s%d thread%s%s: the host and %d worker%s.\n", cli_colour("1"),
           workers + 1, workers ? "s" : "", cli_colour("0"), workers, workers == 1 ? "" : "s");
    for (int i = 0; survey_warning(survey, i); i++)
        cli_wrap(survey_warning(survey, i), printf("warning: "), 9);
}
