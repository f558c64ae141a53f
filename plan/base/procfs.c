#include "plan/base/procfs.h"

#include <string.h>

char *procfs_field(char *status, const char *name) {
    for (char *line; (line = text_split(&status, '\n'));)
        if (text_starts(line, name) && line[strlen(name)] == ':')
            return text_trim(line + strlen(name) + 1);
    return NULL;
}

struct fields {
    const char *at;
    int number; /* of the field at `at`, as in proc(5) */
};

static int64_t take_field(struct fields *fields, int number) {
    for (; fields->number < number; fields->number++)
        fields->at = text_skip_space(fields->at + strcspn(fields->at, " "));
    return text_take_number(&fields->at);
}

/* The name may hold anything, brackets too, so it ends at the last one. */
enum { TASK_FLAG_EXITING = 4 }; /* PF_EXITING in the kernel's sched.h */

bool procfs_stat(const char *stat, struct task_stat *out) {
    const char *open = strchr(stat, '('), *close = strrchr(stat, ')');
    if (!open || !close || close < open)
        return false;
    struct text name = TEXT(out->name);
    text_add(&name, "%.*s", (int)(close - open - 1), open + 1);
    struct fields fields = {text_skip_space(close + 1), 3};
    out->state = *fields.at;
    out->parent = take_field(&fields, 4);
    out->is_exiting = take_field(&fields, 9) & TASK_FLAG_EXITING;
    out->major_faults = take_field(&fields, 12);
    out->ticks = take_field(&fields, 14);
    out->ticks += take_field(&fields, 15);
    out->children_ticks = take_field(&fields, 16);
    out->children_ticks += take_field(&fields, 17);
    out->started = take_field(&fields, 22);
    int64_t cpu = take_field(&fields, 39), status = take_field(&fields, 52);
    out->cpu = cpu < CPU_LIMIT ? (int)cpu : -1;
    out->exit_status = status < 0 ? 0 : (int)(status >> 8 & 0xff);
    return out->started >= 0;
}

bool procfs_schedstat(const char *schedstat, int64_t *run, int64_t *wait) {
    *run = text_take_number(&schedstat);
    schedstat = text_skip_space(schedstat);
    *wait = text_take_number(&schedstat);
    return *run >= 0 && *wait >= 0;
}

int procfs_next_cpu(char **rest, struct cpu_times *times) {
    enum { USER, NICE, SYSTEM, IDLE, IOWAIT, IRQ, SOFTIRQ, STEAL, COLUMNS };
    for (const char *at; (at = text_split(rest, '\n')) && text_starts(at, "cpu");) {
        at += 3;
        int64_t cpu = text_take_number(&at), ticks[COLUMNS];
        if (cpu < 0 || cpu >= CPU_LIMIT)
            continue;
        for (int column = 0; column < COLUMNS; column++) {
            at = text_skip_space(at);
            ticks[column] = text_take_number(&at) % (INT64_C(1) << 44); /* no sum can overflow */
        }
        *times = (struct cpu_times){ticks[IDLE] + ticks[IOWAIT] + ticks[STEAL], ticks[NICE],
                                    ticks[STEAL]};
        return (int)cpu;
    }
    return -1;
}

bool procfs_cpu_times(char *stat, const struct cpuset *cpus, struct cpu_times *times) {
    int found = 0;
    struct cpu_times one;
    *times = (struct cpu_times){0};
    for (int cpu; found < CPU_LIMIT && (cpu = procfs_next_cpu(&stat, &one)) >= 0;) {
        if (!cpuset_has(cpus, cpu))
            continue;
        times->idle += one.idle;
        times->niced += one.niced;
        times->stolen += one.stolen;
        found++;
    }
    return found == cpuset_count(cpus);
}

void procfs_interrupts(struct interrupts *table, char *content) {
    table->rest = content;
    cpuset_clear(&table->columns);
    for (const char *at = text_split(&table->rest, '\n'); at && (at = strstr(at, "CPU"));) {
        at += 3;
        int64_t cpu = text_take_number(&at);
        cpuset_add(&table->columns, cpu < CPU_LIMIT ? (int)cpu : -1);
    }
}

bool procfs_next_interrupt(struct interrupts *table, struct interrupt_row *row) {
    for (char *line; (line = text_split(&table->rest, '\n'));) {
        char *label = text_split(&line, ':');
        if (line) {
            *row = (struct interrupt_row){text_number(text_trim(label)), line};
            return true;
        }
    }
    return false;
}

int64_t procfs_take_count(struct interrupt_row *row) {
    row->counts = text_skip_space(row->counts);
    int64_t count = text_take_number(&row->counts);
    /* The kernel's counters have 32 bits; the bound keeps sums of garbage from overflowing. */
    return count > 0 && count <= UINT32_MAX ? count : 0;
}
