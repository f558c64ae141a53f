/* A trace's findings, for programs. */
#include "shim/ctl/common/cli.h"
#include "shim/ctl/trace/tally.h"

#include <stdlib.h>

/* A thread that came and went between two looks cannot have been a host or a worker. */
static const char *role_of(const struct preemptor *preemptor) {
    return preemptor->role ? preemptor->role : "helper";
}

static void print_json_preemptor(const struct tally *tally, const struct preemptor *row) {
    printf("\n    {\"pid\": %d, \"tid\": %d, \"count\": %llu, \"total_us\": %.1f, \"max_us\": %.1f",
           row->pid, row->tid, (unsigned long long)row->count, tally_us(row->total),
           tally_us(row->longest));
    cli_json_member("name", row->name);
    if (tally_is_own(tally, row)) {
        cli_json_member("role", role_of(row));
        cli_json_member("site", row->site ? row->site : "");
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
    for (size_t i = 0, count = tally_advise(tally, advice); i < count; i++) {
        fputs(i ? ", " : "", stdout);
        cli_json_string(advice[i]);
        free(advice[i]);
    }
    puts("]");
}

void tally_print_json(const struct tally *tally) {
    printf("{\n  \"pid\": %d,\n  \"enabled\": %s,\n  \"role\": \"%s\",\n  \"duration_s\": %.3f,\n  "
           "\"cpus\": ",
           tally->engine.pid, cli_json_bool(tally->engine.enabled), tally->role,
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
