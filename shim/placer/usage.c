#include "shim/placer/usage.h"

#include "plan/base/mem.h"
#include "shim/base/kernel.h"

#include <fcntl.h>
#include <sys/auxv.h>

enum { STAT_SIZE = 2 << 20 };
#define QUOTA_PERIOD (250 * NS_PER_MS)

void usage_add(struct usage *usage, bool host, int64_t run, int64_t wait) {
    usage->run += run;
    usage->wait += wait;
    usage->hosts += host ? run + wait : 0;
}

void usage_prepare(const struct usage *usage, struct usage_reading *reading,
                   const struct cpuset *cpus) {
    reading->at = clock_now();
    reading->closes_window = reading->at - usage->start >= CROWDING_SHORTEST_WINDOW;
    reading->has_idle = reading->throttled = false;
    reading->quota = -1;
    reading->group_load = 0;
    cpuset_copy(&reading->cpus, cpus);
}

static void read_idle(struct usage *usage, struct usage_reading *reading) {
    struct cpu_times times;
    if (!usage->stat_text && !(usage->stat_text = mem_alloc(STAT_SIZE)))
        return;
    if (files_read(AT_FDCWD, "/proc/stat", usage->stat_text, STAT_SIZE) < 0 ||
        !procfs_cpu_times(usage->stat_text, &reading->cpus, &times))
        return;
    /* The last reading must be of the same CPUs, and from the start of this window. */
    reading->has_idle =
        usage->times_cpus_hash == cpuset_hash(&reading->cpus) && usage->times_at == usage->start;
    double ticks = (double)(reading->at - usage->times_at) / 1e9 * (double)getauxval(AT_CLKTCK);
    reading->idle = (double)(times.idle - usage->times.idle) / ticks;
    /* The system call answers 20 less the nice value. If we are niced, that time includes ours. */
    bool we_are_niced = KERNEL(SYS_getpriority, 0, 0) < 20;
    reading->niced = we_are_niced ? 0 : (double)(times.niced - usage->times.niced) / ticks;
    usage->times = times;
    usage->times_at = reading->at;
    usage->times_cpus_hash = cpuset_hash(&reading->cpus);
}

/* The last reading must be from the start of this window. */
static void note_group_time(struct usage *usage, struct usage_reading *reading, int64_t used) {
    if (usage->group_time > 0 && used >= usage->group_time && usage->group_time_at == usage->start)
        reading->group_load =
            (double)(used - usage->group_time) / (double)(reading->at - usage->start);
    usage->group_time = used;
    usage->group_time_at = reading->at;
}

/* Under a quota, every sweep has to know whether it was enforced. */
static void read_quota(struct usage *usage, struct usage_reading *reading, const char *sysroot) {
    char cause[200];
    struct text fault = TEXT(cause);
    bool due = usage->has_quota || reading->at - usage->quota_at >= QUOTA_PERIOD;
    if (!due)
        return;
    /* It stays open, since unmapping its buffer would interrupt every CPU that the engine is on. */
    if (!usage->source_is_open && source_open(&usage->source, sysroot, &fault))
        return;
    usage->source_is_open = true;
    usage->source.shortage = 0;
    usage->source.process = usage->process;
    struct quota_counters counters;
    int64_t quota = quota_read(&usage->source, &counters);
    if (!usage->source.shortage) {
        reading->quota = quota;
        reading->throttled = counters.throttlings != usage->throttlings;
        usage->has_quota = quota;
        usage->throttlings = counters.throttlings;
        if (reading->closes_window)
            note_group_time(usage, reading, quota ? counters.used : -1);
    }
    usage->quota_at = reading->at;
}

void usage_read(struct usage *usage, struct usage_reading *reading, const char *sysroot) {
    if (reading->closes_window && !cpuset_empty(&reading->cpus))
        read_idle(usage, reading);
    read_quota(usage, reading, sysroot);
}

void usage_take_in_load(struct usage *usage, const struct usage_reading *reading) {
    usage->is_new = reading->closes_window;
    if (usage->is_new)
        usage->window = (struct crowding_window){.span = reading->at - usage->start,
                                                 .cpus = cpuset_count(&reading->cpus),
                                                 .has_idle = reading->has_idle,
                                                 .group_load = reading->group_load,
                                                 .idle = reading->has_idle ? reading->idle : 0,
                                                 .niced = reading->has_idle ? reading->niced : 0};
    /* A wait ends, and is counted, up to a period after the throttling that caused it. */
    if (reading->throttled)
        usage->throttled_at = reading->at;
    usage->throttled = usage->throttled_at && reading->at - usage->throttled_at < QUOTA_PERIOD;
}

/* If it is unknown whether a CPU was idle, assume so: that can only make us undo a move. */
void usage_describe(const struct usage *usage, struct sample *sample) {
    sample->other_cpu_idle = !usage->window.has_idle || usage->window.idle > 0.5;
    sample->throttled = usage->throttled;
}

void usage_end_window(struct usage *usage) {
    struct crowding_window *window = &usage->window;
    if (!usage->is_new)
        return;
    window->run = (double)usage->run / (double)window->span;
    window->wait = (double)usage->wait / (double)window->span;
    window->hosts = (double)usage->hosts / (double)window->span;
    usage->start += window->span;
    usage->run = usage->wait = usage->hosts = 0;
}

void usage_close(struct usage *usage) {
    mem_free(usage->stat_text, STAT_SIZE);
    usage->stat_text = NULL;
    if (usage->source_is_open)
        source_close(&usage->source);
    usage->source_is_open = false;
}
