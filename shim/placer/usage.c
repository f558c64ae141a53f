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

void usage_prepare(const struct usage *usage, struct usage_reading *reading) {
    reading->at = clock_now();
    reading->closes_window = reading->at - usage->start >= CROWDING_SHORTEST_WINDOW;
    reading->has_idle = false;
    reading->quota = -1;
    cpuset_copy(&reading->cpus, &usage->cpus);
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

static void read_quota(struct usage *usage, struct usage_reading *reading, const char *sysroot) {
    char cause[200];
    struct text fault = TEXT(cause);
    if (reading->at - usage->quota_at < QUOTA_PERIOD ||
        source_open(&usage->source, sysroot, &fault))
        return;
    int64_t quota = quota_read(&usage->source);
    reading->quota = usage->source.shortage ? -1 : quota;
    usage->quota_at = reading->at;
    source_close(&usage->source);
}

void usage_read(struct usage *usage, struct usage_reading *reading, const struct settings *settings,
                bool wanted) {
    if (!wanted || !reading->closes_window || cpuset_empty(&reading->cpus))
        return;
    read_idle(usage, reading);
    read_quota(usage, reading, settings->sysroot);
}

void usage_take_in(struct usage *usage, const struct usage_reading *reading) {
    usage->is_new = reading->closes_window;
    if (!usage->is_new)
        return;
    double span = (double)(reading->at - usage->start);
    usage->has_idle = reading->has_idle;
    usage->window = (struct crowding_window){.span = reading->at - usage->start,
                                             .cpus = cpuset_count(&reading->cpus),
                                             .run = (double)usage->run / span,
                                             .wait = (double)usage->wait / span,
                                             .hosts = (double)usage->hosts / span,
                                             .idle = reading->has_idle ? reading->idle : 0,
                                             .niced = reading->has_idle ? reading->niced : 0};
    usage->start = reading->at;
    usage->run = usage->wait = usage->hosts = 0;
}

void usage_close(struct usage *usage) {
    mem_free(usage->stat_text, STAT_SIZE);
    usage->stat_text = NULL;
}
