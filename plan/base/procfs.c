#include "plan/base/procfs.h"

#include <string.h>

char *procfs_field(char *status, const char *name) {
    for (char *line; (line = text_split(&status, '\n'));)
        if (text_starts(line, name) && line[strlen(name)] == ':')
            return text_trim(line + strlen(name) + 1);
    return NULL;
}

static const char *skip_fields(const char *at, int count) {
    while (count-- > 0)
        at = text_skip_space(at + strcspn(at, " "));
    return at;
}

/* The name may hold anything, brackets too, so it ends at the last one. Field numbers are
 * proc(5)'s. */
bool procfs_stat(const char *stat, struct task_stat *out) {
    const char *open = strchr(stat, '('), *close = strrchr(stat, ')');
    if (!open || !close || close < open)
        return false;
    struct text name = TEXT(out->name);
    text_add(&name, "%.*s", (int)(close - open - 1), open + 1);
    const char *at = text_skip_space(close + 1);
    out->state = *at;
    at = skip_fields(at, 22 - 3);
    out->started = text_take_number(&at);
    at = skip_fields(at, 39 - 22);
    int64_t cpu = text_take_number(&at);
    out->cpu = cpu < CPU_LIMIT ? (int)cpu : -1;
    at = skip_fields(at, 52 - 39);
    int64_t status = text_take_number(&at);
    out->exit_status = status < 0 ? 0 : (int)(status >> 8 & 0xff);
    return out->started >= 0;
}

bool procfs_schedstat(const char *schedstat, int64_t *run, int64_t *wait) {
    *run = text_take_number(&schedstat);
    schedstat = text_skip_space(schedstat);
    *wait = text_take_number(&schedstat);
    return *run >= 0 && *wait >= 0;
}

bool procfs_cpu_times(char *stat, const struct cpuset *cpus, struct cpu_times *times) {
    enum { USER, NICE, SYSTEM, IDLE, IOWAIT, IRQ, SOFTIRQ, STEAL, COLUMNS };
    int found = 0;
    *times = (struct cpu_times){0};
    for (const char *at; (at = text_split(&stat, '\n')) && text_starts(at, "cpu");) {
        at += 3;
        int64_t cpu = text_take_number(&at), ticks[COLUMNS];
        if (cpu >= CPU_LIMIT || !cpuset_has(cpus, (int)cpu))
            continue;
        for (int column = 0; column < COLUMNS; column++) {
            at = text_skip_space(at);
            ticks[column] =
                text_take_number(&at) % (INT64_C(1) << 44); /* the sums cannot overflow */
        }
        times->idle += ticks[IDLE] + ticks[IOWAIT] + ticks[STEAL];
        times->niced += ticks[NICE];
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
