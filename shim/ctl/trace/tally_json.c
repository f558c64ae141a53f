/* A trace's findings, for programs. */
#include "shim/ctl/common/json.h"
#include "shim/ctl/trace/tally.h"

#include <stdlib.h>

static void print_preemptor(const struct tally *tally, const struct preemptor *row) {
    json_object(NULL);
    json_integer("pid", row->pid);
    json_integer("tid", row->tid);
    json_integer("count", (int64_t)row->count);
    json_real("total_us", tally_us(row->total));
    json_real("max_us", tally_us(row->longest));
    json_string("name", row->name);
    if (tally_is_own(tally, row)) {
        /* A thread that started and ended between two status requests was no host. */
        json_string("role", row->role ? row->role : "helper");
        json_string("site", row->site ? row->site : "");
    }
    json_end();
}

static void print_lists(const struct tally *tally) {
    json_array("preemptors");
    for (size_t i = 0; i < tally->preemptor_count; i++)
        print_preemptor(tally, tally->preemptors[i]);
    json_end();
    json_array("histogram");
    for (int i = 0; i < BUCKET_COUNT; i++) {
        json_object(NULL);
        json_integer("from_us", i ? 1 << i : 0);
        json_integer("count", (int64_t)tally->buckets[i]);
        json_end();
    }
    json_end();
    json_array("interrupts");
    for (size_t i = 0; i < tally->interrupt_count; i++) {
        json_object(NULL);
        json_integer("irq", tally->interrupts[i].number);
        json_integer("count", tally->interrupts[i].count);
        json_string("name", tally->interrupts[i].name);
        json_end();
    }
    json_end();
    json_array("advice");
    char *advice[ADVICE_LIMIT];
    for (size_t i = 0, count = tally_advise(tally, advice); i < count; i++) {
        json_string(NULL, advice[i]);
        free(advice[i]);
    }
    json_end();
}

void tally_print_json(const struct tally *tally) {
    json_object(NULL);
    json_integer("pid", tally->engine.pid);
    json_bool("enabled", tally->engine.enabled);
    json_string("role", tally->role);
    json_real("duration_s", (double)tally->duration / 1e9);
    json_cpus("cpus", &tally->cpus);
    json_string("method", tally->missing ? "proc" : "bpf");
    json_string("missing", tally->missing ? tally->missing : "");
    json_integer("involuntary_switches", tally->switches);
    json_real("wait_us", (double)tally->waited / 1000);
    json_integer("preemptions", (int64_t)tally->count);
    json_integer("stalls_over_100us", (int64_t)tally->long_count);
    json_integer("throttlings", tally->throttlings);
    json_integer("lost", (int64_t)tally->lost);
    print_lists(tally);
    json_end();
}
