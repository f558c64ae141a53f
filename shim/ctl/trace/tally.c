#include "shim/ctl/trace/tally.h"

#include "shim/ctl/common/cli.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* Tasks outside our pid namespace all have the tid 0, and are told apart by name. */
static int by_identity(const void *left, const void *right) {
    const struct preemptor *a = left, *b = right;
    return a->tid != b->tid ? a->tid - b->tid : a->tid ? 0 : strcmp(a->name, b->name);
}

static struct preemptor *find_preemptor(struct tally *tally, const struct preemptor *key) {
    struct preemptor **found = tfind(key, &tally->index, by_identity);
    return found ? *found : NULL;
}

static struct preemptor *preemptor_of(struct tally *tally, const struct stall *stall) {
    struct preemptor key = {.pid = stall->pid, .tid = stall->tid};
    memcpy(key.name, stall->name, sizeof key.name - 1);
    struct preemptor *preemptor = find_preemptor(tally, &key);
    if (!preemptor) {
        preemptor = memcpy(cli_alloc(sizeof key), &key, sizeof key);
        tsearch(preemptor, &tally->index, by_identity);
        tally->preemptors = cli_grow(tally->preemptors, tally->preemptor_count, sizeof(void *));
        tally->preemptors[tally->preemptor_count++] = preemptor;
    }
    memcpy(preemptor->name, key.name, sizeof key.name);
    return preemptor;
}

static void keep_if_longest(struct tally *tally, struct stall stall) {
    for (int i = 0; i < LONGEST_KEPT; i++) {
        struct stall shorter = tally->longest[i];
        if (stall.length > shorter.length) {
            tally->longest[i] = stall;
            stall = shorter;
        }
    }
}

void tally_add(const struct stall *stall, void *context) {
    struct tally *tally = context;
    struct preemptor *preemptor = preemptor_of(tally, stall);
    preemptor->count++;
    preemptor->total += stall->length;
    preemptor->longest = stall->length > preemptor->longest ? stall->length : preemptor->longest;
    tally->count++;
    tally->total += stall->length;
    int bucket = 0;
    while (bucket + 1 < BUCKET_COUNT && stall->length >= 2000ULL << bucket)
        bucket++;
    tally->buckets[bucket]++;
    if (stall->length > LONG_STALL_US * 1000ULL) {
        tally->long_count++;
        keep_if_longest(tally, *stall);
    }
}

void tally_name_threads(struct tally *tally) {
    for (size_t i = 0; i < tally->engine.count; i++) {
        const struct engine_thread *thread = &tally->engine.threads[i];
        struct preemptor *preemptor =
            find_preemptor(tally, &(struct preemptor){.tid = thread->task.tid});
        if (!preemptor)
            continue;
        free(preemptor->role);
        free(preemptor->site);
        preemptor->role = cli_format("%s", thread->role);
        preemptor->site = cli_format("%s", thread->site);
        preemptor->heavy |= thread->heavy;
    }
}

static int64_t count_on(const struct cpuset *cpus, const struct interrupts *table,
                        struct interrupt_row *row) {
    int64_t sum = 0;
    cpuset_each (cpu, &table->columns) {
        int64_t count = procfs_take_count(row);
        sum += cpuset_has(cpus, cpu) ? count : 0;
    }
    return sum;
}

/* Both tables are in ascending order, but an interrupt may have come or gone between them. */
void tally_interrupts(struct tally *tally, char *before, char *after) {
    static struct interrupts first, second;
    struct interrupt_row old = {.number = -1}, row;
    procfs_interrupts(&first, before);
    procfs_interrupts(&second, after);
    while (procfs_next_interrupt(&second, &row)) {
        while (old.number < row.number && procfs_next_interrupt(&first, &old))
            continue;
        if (row.number < 0)
            continue;
        int64_t count = count_on(&tally->cpus, &second, &row);
        count -= old.number == row.number ? count_on(&tally->cpus, &first, &old) : 0;
        if (count <= 0)
            continue;
        const char *device = strrchr(row.counts, ' ');
        tally->interrupts =
            cli_grow(tally->interrupts, tally->interrupt_count, sizeof *tally->interrupts);
        tally->interrupts[tally->interrupt_count++] = (struct device_interrupt){
            row.number, count, cli_format("%s", device ? device + 1 : row.counts)};
    }
}

static int by_total(const void *left, const void *right) {
    const struct preemptor *a = *(struct preemptor *const *)left,
                           *b = *(struct preemptor *const *)right;
    return a->total != b->total ? (a->total > b->total ? -1 : 1) : by_identity(a, b);
}

static int by_count(const void *left, const void *right) {
    const struct device_interrupt *a = left, *b = right;
    return (a->count < b->count) - (a->count > b->count);
}

void tally_sort(struct tally *tally) {
    if (tally->preemptors)
        qsort(tally->preemptors, tally->preemptor_count, sizeof(void *), by_total);
    if (tally->interrupts)
        qsort(tally->interrupts, tally->interrupt_count, sizeof *tally->interrupts, by_count);
}

bool tally_is_own(const struct tally *tally, const struct preemptor *preemptor) {
    return preemptor->pid == tally->engine.pid;
}

bool tally_is_quota(const struct tally *tally, const struct preemptor *preemptor) {
    return tally->throttlings && !preemptor->pid && text_starts(preemptor->name, "swapper");
}

bool tally_is_suspect(const struct tally *tally, const struct engine_thread *thread) {
    return strcmp(thread->role, tally->role) != 0 && cpuset_meets(&thread->task.cpus, &tally->cpus);
}
