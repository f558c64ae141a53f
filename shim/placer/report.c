#include "shim/placer/report.h"

#include "plan/threads/reasons.h"
#include "shim/base/log.h"

#include <errno.h>

static void add_cpus(struct text *text, const char *label, const struct cpuset *cpus) {
    text_add(text, "%s%s", label, cpuset_empty(cpus) ? "none" : "");
    cpuset_format(text, cpus);
}

/* A pool may start hundreds of like threads a second. */
static bool repeats_its_site(struct record *record, const char *why) {
    struct site *site = record->site;
    uint64_t mask = cpuset_hash(&record->kernel.applied_mask);
    bool repeats = site->logged_reason == why && site->logged_mask == mask;
    site->logged_reason = why;
    site->logged_mask = mask;
    return repeats;
}

void report_thread(struct record *record, bool moved) {
    if (!log_enabled(LOG_INFO))
        return;
    const struct thread *thread = &record->thread;
    const char *why = reasons_why(thread), *before = record->logged_reason;
    record->logged_reason = why;
    if (before ? !moved && why == before : repeats_its_site(record, why) && !log_enabled(LOG_DEBUG))
        return;
    char line[500];
    struct text text = TEXT(line);
    text_add(&text, "thread %d%s", record->tid, *record->name ? " (" : "");
    text_add_safe(&text, record->name, sizeof record->name);
    text_add(&text, "%s from %s: %s, %s%s", *record->name ? ")" : "", record->site->name,
             reasons_role(thread), why, reasons_remark(thread));
    add_cpus(&text, moved ? "; moved to CPUs " : "; stays on CPUs ", &record->kernel.applied_mask);
    log_info("%s", line);
}

void report_decision(struct report *report, const struct decision *decision, bool enabled) {
    const struct layout *layout = &decision->layout;
    if (decision->engine && !report->said_engine)
        log_info("this process is an engine; libplace is %s", enabled ? "on" : "off");
    report->said_engine = decision->engine;
    if (!log_enabled(LOG_INFO) || !decision->placing)
        return;
    uint64_t hash = cpuset_hash(&layout->hosts) + 3 * cpuset_hash(&layout->workers) +
                    5 * cpuset_hash(&layout->spare);
    if (hash == report->layout_hash)
        return;
    report->layout_hash = hash;
    char line[900];
    struct text text = TEXT(line);
    add_cpus(&text, "plan: host ", &layout->hosts);
    add_cpus(&text, ", workers ", &layout->workers);
    add_cpus(&text, ", spare ", &layout->spare);
    struct replica replica = layout->plan->replica;
    if (replica.count)
        text_add(&text, ", replica %d/%d", replica.index, replica.count);
    log_info("%s", line);
}

void report_machine(struct report *report, const struct machine *machine) {
    if (machine->odd_quota && !report->said_odd_quota)
        log_warn("a CPU quota's file in /sys/fs/cgroup is unreadable or garbled, and counts as no "
                 "limit; PLACE_THREADS=N sets a count");
    report->said_odd_quota |= machine->odd_quota;
}

/* An engine may ask for one count for prompts and another for decoding, of which only one is past
 * the limit. So a line is due when the limit changes, and not for each request.
 *
 * Two lines are warnings. One is an engine's first, since a script that merely has an array must
 * stay silent. The other says that results now depend on the load, which any user needs to know. */
void report_team(struct report *report, enum runtime_id id, int asked, int uses,
                 struct team_limit limit) {
    const struct runtime *runtime = &runtime_table[id];
    bool lowered = uses < asked, follows_load = lowered && team_limit_is_load(limit);
    bool is_news = follows_load && !report->said_follows_load;
    if (!is_news && (lowered ? limit.threads == report->lowered_to[id]
                             : !report->lowered_to[id] || asked <= report->lowered_to[id]))
        return;
    report->lowered_to[id] = lowered ? limit.threads : 0;
    char line[300];
    struct text text = TEXT(line);
    text_add_safe(&text, program_invocation_short_name, 40);
    if (lowered) {
        text_add(&text, " runs %d threads ", asked);
        team_limit_explain(&text, limit);
        text_add(&text, "; using %d", uses);
    } else {
        text_add(&text, " has its own count back: %d", asked);
    }
    text_add(&text, " (%s)", runtime->name);
    if (is_news)
        text_add(&text, ". The low bits of results may now follow the load; PLACE_THREADS=steady "
                        "keeps them the same");
    bool is_first = runtime->is_engine && !report->said_lowered;
    log_line(is_news || is_first ? LOG_WARN : LOG_INFO, "%s", line);
    report->said_lowered |= runtime->is_engine;
    report->said_follows_load |= follows_load;
}

void report_oversized(struct report *report, const struct oversized_pool *pool) {
    if (!oversized_is_certain(pool) || report->said_count)
        return;
    char line[300];
    struct text text = TEXT(line);
    oversized_explain(&text, pool);
    report->said_count = true;
    log_warn("%s", line);
}

void report_advice(struct report *report, const struct decision *decision, struct thread *threads,
                   int64_t delay) {
    if (decision->placing && !report->said_plan_warnings) {
        report->said_plan_warnings = true;
        for (int i = 0; i < decision->layout.plan->warning_count; i++)
            log_warn("%s", decision->layout.plan->warnings[i]);
    }
    char line[300];
    struct text text = TEXT(line);
    enum advice advice = advice_find(&text, decision, threads);
    int64_t now = clock_now();
    report->advice_since = !advice ? 0 : report->advice_since ? report->advice_since : now;
    bool *said = advice == ADVICE_THREAD_COUNT ? &report->said_count : &report->said_no_spare;
    if (!advice || now - report->advice_since < delay || *said || report->said_count)
        return;
    *said = true;
    log_warn("%s", line);
}
