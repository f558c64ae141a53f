/* A trace's findings, for people. */
#include "shim/ctl/common/cli.h"
#include "shim/ctl/trace/tally.h"

#include <stdlib.h>
#include <string.h>

enum { ROWS_SHOWN = 12, BAR_WIDTH = 40 };

static void print_row(const struct preemptor *row, const char *who) {
    printf("%8llu %10.0f %8.0f  %-15s  %s\n", (unsigned long long)row->count, tally_us(row->total),
           tally_us(row->longest), cli_safe(row->name), who);
}

static void add_up(struct preemptor *sum, const struct preemptor *part) {
    sum->tid++;
    sum->count += part->count;
    sum->total += part->total;
    sum->longest = part->longest > sum->longest ? part->longest : sum->longest;
}

static void print_preemptors(const struct tally *tally) {
    struct preemptor sums[2] = {{.name = "(short-lived)"}, {.name = "(others)"}};
    char buffer[200];
    puts("\n   COUNT   TOTAL us   MAX us  NAME             WHO");
    for (size_t i = 0, shown = 0; i < tally->preemptor_count; i++) {
        const struct preemptor *row = tally->preemptors[i];
        struct text who = TEXT(buffer);
        bool own = tally_is_own(tally, row);
        if ((own && !row->site) || shown++ >= ROWS_SHOWN) {
            add_up(&sums[!own || row->site], row);
            continue;
        }
        if (own)
            text_add(&who, "%s %d, %s", cli_safe(row->role), row->tid, cli_safe(row->site));
        else if (tally_is_quota(tally, row))
            text_add(&who, "nobody: the CPU quota had run out");
        else
            text_add(&who, row->pid ? "process %d" : "the kernel, or outside this pid namespace",
                     row->pid);
        print_row(row, buffer);
    }
    for (size_t i = 0; i < COUNT_OF(sums); i++) {
        struct text who = TEXT(buffer);
        text_add(&who, "%d %s", sums[i].tid, i ? "threads" : "helpers");
        if (sums[i].count)
            print_row(&sums[i], buffer);
    }
}

static void print_stalls(const struct tally *tally) {
    uint64_t tallest = 1;
    int first = BUCKET_COUNT, last = 0;
    for (int i = 0; i < BUCKET_COUNT; i++) {
        tallest = tally->buckets[i] > tallest ? tally->buckets[i] : tallest;
        first = tally->buckets[i] && i < first ? i : first;
        last = tally->buckets[i] ? i : last;
    }
    puts("\n   STALL FROM    COUNT");
    for (int i = first; i <= last; i++)
        printf("%10d us %8llu  %.*s\n", i ? 1 << i : 0, (unsigned long long)tally->buckets[i],
               (int)((tally->buckets[i] * BAR_WIDTH + tallest - 1) / tallest),
               "########################################");
    printf("\nStalls over %d us: %llu\n", LONG_STALL_US, (unsigned long long)tally->long_count);
    for (const struct stall *stall = tally->longest;
         stall < tally->longest + LONGEST_KEPT && stall->length; stall++)
        printf("%10.0f us at %.3f s, to %s\n", tally_us(stall->length),
               (double)((int64_t)stall->since - tally->start) / 1e9, cli_safe(stall->name));
}

static void print_suspects(const struct tally *tally) {
    puts("\nWithout BPF the preemptors cannot be named. The engine's active threads that may\nrun "
         "there:");
    for (size_t i = 0; i < tally->engine.count; i++) {
        const struct engine_thread *thread = &tally->engine.threads[i];
        if (thread->load > 0 && tally_is_suspect(tally, thread))
            printf("%8d  %-15s  %s, load %.1f%%, %s\n", thread->task.tid,
                   cli_safe(thread->task.name), cli_safe(thread->role), 100 * thread->load,
                   cli_safe(thread->site));
    }
}

void tally_print(const struct tally *tally) {
    printf("%s of process %d, on CPUs %s, for %.1f s with libplace %s\n",
           strcmp(tally->role, "host") ? "Workers" : "Host", tally->engine.pid,
           cli_cpus(&tally->cpus), (double)tally->duration / 1e9,
           tally->engine.enabled ? "on" : "off");
    printf("/proc: %lld involuntary switches, %.1f ms waiting for a CPU\n",
           (long long)tally->switches, (double)tally->waited / 1e6);
    if (tally->missing)
        print_suspects(tally);
    else
        printf("BPF:   %llu preemptions, %.1f ms in all; %llu events lost\n",
               (unsigned long long)tally->count, (double)tally->total / 1e6,
               (unsigned long long)tally->lost);
    if (tally->count) {
        print_preemptors(tally);
        print_stalls(tally);
    }
    printf("\nDevice interrupts there:%s\n", tally->interrupt_count ? "" : " none");
    for (size_t i = 0; i < tally->interrupt_count && i < ROWS_SHOWN; i++)
        printf("%8lld  irq %lld, %s\n", (long long)tally->interrupts[i].count,
               (long long)tally->interrupts[i].number, cli_safe(tally->interrupts[i].name));
    puts("\nWhat to try:");
    char *advice[ADVICE_LIMIT];
    for (size_t i = 0, count = tally_advise(tally, advice); i < count; i++) {
        cli_wrap(advice[i], printf("- "), 2);
        free(advice[i]);
    }
}
