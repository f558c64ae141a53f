#include "shim/ctl/cli.h"
#include "shim/ctl/tally.h"

#include <stdlib.h>
#include <string.h>

enum { ROWS_SHOWN = 12, BAR_WIDTH = 40, ADVICE_LIMIT = 4 };

static double microseconds(uint64_t nanoseconds) {
    return (double)nanoseconds / 1000;
}

static bool is_own(const struct tally *tally, const struct preemptor *preemptor) {
    return preemptor->pid == tally->engine.pid;
}

/* A thread that came and went between two looks cannot have been a host or a worker. */
static const char *role_of(const struct preemptor *preemptor) {
    return preemptor->role ? preemptor->role : "helper";
}

/* Without BPF: an active thread that may run on a watched CPU. */
static bool is_suspect(const struct tally *tally, const struct engine_thread *thread) {
    return strcmp(thread->role, tally->role) != 0 && thread->load > 0 &&
           cpuset_meets(&thread->task.cpus, &tally->cpus);
}

static size_t advise(const struct tally *tally, char *advice[ADVICE_LIMIT]) {
    size_t count = 0;
    uint64_t own = 0, heavy = 0, noticeable = (uint64_t)tally->duration / 200;
    const struct preemptor *foreign = NULL;
    for (size_t i = 0; i < tally->preemptor_count; i++) {
        const struct preemptor *preemptor = tally->preemptors[i];
        if (is_own(tally, preemptor))
            *(preemptor->heavy ? &heavy : &own) += preemptor->total;
        else if (!foreign && preemptor->total > noticeable)
            foreign = preemptor;
    }
    if (tally->missing)
        own = (uint64_t)tally->waited;
    if (own + heavy > noticeable && !tally->engine.enabled)
        advice[count++] = cli_format("Placement is off: placectl on %d moves the helpers away.",
                                     tally->engine.pid);
    else if (own > noticeable)
        advice[count++] = cli_format(
            "Other threads still share the CPU. See in placectl status %d whether a CPU is spare: "
            "if none is, start one worker fewer. PLACE_RULES can move a thread that was left.",
            tally->engine.pid);
    else if (heavy > noticeable)
        advice[count++] = cli_format(
            "Heavy helpers share the CPU, since they would be slower without it. If decode "
            "matters more, hold them back with PLACE_RULES=helper:site=SITE.");
    if (foreign)
        advice[count++] = cli_format("%s (pid %d) runs there: move it with taskset, or choose "
                                     "another core with PLACE_HOST_CPUS.",
                                     cli_safe(foreign->name), foreign->pid);
    if (tally->interrupt_count && tally->interrupts->count > tally->duration / 1000000)
        advice[count++] =
            cli_format("Interrupt %lld comes over 1,000 times a second: steer it away in "
                       "/proc/irq/%lld/smp_affinity_list.",
                       (long long)tally->interrupts->number, (long long)tally->interrupts->number);
    if (!count)
        advice[count++] = cli_format("Nothing: no one takes as much as 0.5%% of the time, so "
                                     "placement has no more to gain here.");
    return count;
}

static void print_row(const struct preemptor *row, const char *who) {
    printf("%8llu %10.0f %8.0f  %-15s  %s\n", (unsigned long long)row->count,
           microseconds(row->total), microseconds(row->longest), cli_safe(row->name), who);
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
        bool own = is_own(tally, row);
        if ((own && !row->site) || shown++ >= ROWS_SHOWN) {
            add_up(&sums[!own || row->site], row);
            continue;
        }
        if (own)
            text_add(&who, "%s %d, %s", cli_safe(row->role), row->tid, cli_safe(row->site));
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
        printf("%10.0f us at %.3f s, to %s\n", microseconds(stall->length),
               (double)((int64_t)stall->since - tally->start) / 1e9, cli_safe(stall->name));
}

static void print_suspects(const struct tally *tally) {
    puts("\nWithout BPF the preemptors cannot be named. The engine's active threads that may\nrun "
         "there:");
    for (size_t i = 0; i < tally->engine.count; i++) {
        const struct engine_thread *thread = &tally->engine.threads[i];
        if (is_suspect(tally, thread))
            printf("%8d  %-15s  %s, load %.1f%%, %s\n", thread->task.tid,
                   cli_safe(thread->task.name), cli_safe(thread->role), 100 * thread->load,
                   cli_safe(thread->site));
    }
}

void tally_print(const struct tally *tally) {
    printf("%s of process %d, on CPUs %s, for %.1f s with placement %s\n",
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
    for (size_t i = 0, count = advise(tally, advice); i < count; i++) {
        cli_wrap(advice[i], printf("- "), 2);
        free(advice[i]);
    }
}

static void print_json_preemptor(const struct tally *tally, const struct preemptor *row) {
    printf("\n    {\"pid\": %d, \"tid\": %d, \"count\": %llu, \"total_us\": %.1f, \"max_us\": "
           "%.1f, \"name\": ",
           row->pid, row->tid, (unsigned long long)row->count, microseconds(row->total),
           microseconds(row->longest));
    cli_json_string(row->name);
    if (is_own(tally, row)) {
        fputs(", \"role\": ", stdout);
        cli_json_string(role_of(row));
        fputs(", \"site\": ", stdout);
        cli_json_string(row->site ? row->site : "");
    }
    putchar('}');
}

static void print_json_lists(const struct tally *tally) {
    fputs("  \"preemptors\": [", stdout);
    for (size_t i = 0; i < tally->preemptor_count; i++) {
        fputs(i ? "," : "", stdout);
        print_json_preemptor(tally, tally->preemptors[i]);
    }
    fputs("\n  ],\n  \"histogram\": [", stdout);
    for (int i = 0; i < BUCKET_COUNT; i++)
        printf("%s{\"from_us\": %d, \"count\": %llu}", i ? ", " : "", i ? 1 << i : 0,
               (unsigned long long)tally->buckets[i]);
    fputs("],\n  \"interrupts\": [", stdout);
    for (size_t i = 0; i < tally->interrupt_count; i++) {
        printf("%s{\"irq\": %lld, \"count\": %lld, \"name\": ", i ? ", " : "",
               (long long)tally->interrupts[i].number, (long long)tally->interrupts[i].count);
        cli_json_string(tally->interrupts[i].name);
        putchar('}');
    }
    fputs("],\n  \"advice\": [", stdout);
    char *advice[ADVICE_LIMIT];
    for (size_t i = 0, count = advise(tally, advice); i < count; i++) {
        fputs(i ? ", " : "", stdout);
        cli_json_string(advice[i]);
        free(advice[i]);
    }
    puts("]");
}

void tally_print_json(const struct tally *tally) {
    printf("{\n  \"pid\": %d,\n  \"enabled\": %s,\n  \"role\": \"%s\",\n  \"duration_s\": %.3f,\n  "
           "\"cpus\": ",
           tally->engine.pid, tally->engine.enabled ? "true" : "false", tally->role,
           (double)tally->duration / 1e9);
    cli_json_cpus(&tally->cpus);
    printf(",\n  \"method\": \"%s\",\n  \"missing\": ", tally->missing ? "proc" : "bpf");
    cli_json_string(tally->missing ? tally->missing : "");
    printf(",\n  \"involuntary_switches\": %lld,\n  \"wait_us\": %.1f,\n  \"preemptions\": %llu,\n"
           "  \"stalls_over_100us\": %llu,\n  \"lost\": %llu,\n",
           (long long)tally->switches, (double)tally->waited / 1000,
           (unsigned long long)tally->count, (unsigned long long)tally->long_count,
           (unsigned long long)tally->lost);
    print_json_lists(tally);
    puts("}");
}
