#include "shim/placer/table.h"

#include "plan/base/mem.h"
#include "plan/threads/history.h"
#include "plan/threads/libraries.h"
#include "shim/base/log.h"

#include <string.h>

enum { RECORDS_PER_CHUNK = 32 };

static void name_site(struct site *site, const char *name, const struct rules *rules) {
    struct text text = TEXT(site->name);
    text_add(&text, "%s", name);
    site->matches = rules_match(rules, KEY_SITE, name);
}

void table_init(struct table *table, pid_t pid, const struct rules *rules, size_t record_size) {
    table->pid = pid;
    table->rules = rules;
    table->record_size = record_size;
    name_site(&table->main_site, "main", rules);
    name_site(&table->unknown_site, "unknown", rules);
    table->unknown_site.history.unrelated = true;
}

static struct record **link_to(struct table *table, pid_t tid) {
    struct record **link = &table->buckets[(unsigned)tid % TABLE_BUCKETS];
    while (*link && (*link)->tid != tid)
        link = &(*link)->next_in_bucket;
    return link;
}

struct record *table_find(struct table *table, pid_t tid) {
    return *link_to(table, tid);
}

int table_count(const struct table *table) {
    return table->awake.count + table->dormant.count;
}

static void append(struct table *table, struct record *record, bool dormant) {
    struct record_list *list = dormant ? &table->dormant : &table->awake;
    record->dormant = dormant;
    record->previous = list->last;
    record->thread.next = NULL;
    *(list->last ? &list->last->thread.next : &list->first) = &record->thread;
    list->last = record;
    list->count++;
}

static void unlink_record(struct table *table, struct record *record) {
    struct record_list *list = record->dormant ? &table->dormant : &table->awake;
    struct record *next = record_of(record->thread.next);
    *(record->previous ? &record->previous->thread.next : &list->first) = record->thread.next;
    *(next ? &next->previous : &list->last) = record->previous;
    list->count--;
}

void table_make_dormant(struct table *table, struct record *record) {
    unlink_record(table, record);
    append(table, record, true);
}

void table_wake(struct table *table, struct record *record) {
    if (!record->dormant)
        return;
    unlink_record(table, record);
    append(table, record, false);
}

void table_wake_all(struct table *table) {
    while (table->dormant.first)
        table_wake(table, record_of(table->dormant.first));
}

struct record *table_next_dormant(struct table *table) {
    struct record *record = record_of(table->dormant.first);
    table_make_dormant(table, record);
    return record;
}

static bool add_chunk(struct table *table) {
    size_t size = RECORDS_PER_CHUNK * table->record_size;
    char *chunk = table->allocated < THREAD_LIMIT ? mem_alloc(size) : NULL;
    if (chunk) {
        table->unused = chunk;
        table->chunk_end = chunk + size;
        table->allocated += RECORDS_PER_CHUNK;
    } else if (!table->said_full) {
        table->said_full = true;
        log_warn("no room to track another thread (%s); further threads are left alone",
                 table->allocated < THREAD_LIMIT ? "out of memory" : "the limit is 16384");
    }
    return chunk;
}

struct record *table_reserve(struct table *table) {
    struct record *record = table->free;
    if (record) {
        table->free = record->next_in_bucket;
        return memset(record, 0, table->record_size);
    }
    if (table->unused == table->chunk_end && !add_chunk(table))
        return NULL;
    record = (struct record *)table->unused;
    table->unused += table->record_size;
    return record;
}

void table_release(struct table *table, struct record *record) {
    record->next_in_bucket = table->free;
    table->free = record;
}

static void match_rules(const struct table *table, struct record *record) {
    uint64_t matches = record->site->matches | rules_match(table->rules, KEY_NAME, record->name);
    record->thread.seen.rule = rules_first(table->rules, matches);
}

static void describe(struct table *table, struct record *record, struct record *creator) {
    struct thread *thread = &record->thread;
    thread->id = ++table->last_id;
    thread->site = &record->site->history;
    thread->seen = (struct observed){
        .main = record->tid == table->pid, .origin = thread->site->origin, .last_cpu = -1};
    match_rules(table, record);
    if (creator) {
        thread->creator = &creator->thread;
        thread->creator_id = creator->thread.id;
        thread->seen.memory_nodes = creator->thread.seen.memory_nodes;
        creator->thread.seen.started_threads = true;
        table_wake(table, creator);
    }
    history_begin(thread);
}

void table_insert(struct table *table, struct record *record, pid_t tid, struct site *site,
                  struct record *creator) {
    struct record *replaced = table_find(table, tid);
    if (replaced)
        table_remove(table, replaced);
    record->tid = tid;
    record->site = site ? site : tid == table->pid ? &table->main_site : &table->unknown_site;
    record->added_at = clock_now();
    describe(table, record, creator);

    record->next_in_bucket = NULL;
    *link_to(table, tid) = record;
    append(table, record, false);
}

void table_remove(struct table *table, struct record *record) {
    unlink_record(table, record);
    *link_to(table, record->tid) = record->next_in_bucket;
    table->reporting_count -= record->reports_exit;
    table->main_ended |= record->thread.seen.main;
    history_end(&record->thread);
    record->thread.id = 0;
    table_release(table, record);
}

void table_confirm(struct record *record) {
    record->unconfirmed = false;
}

void table_expect_exit_report(struct table *table, struct record *record) {
    record->reports_exit = true;
    record->unconfirmed = false;
    table->reporting_count++;
}

void table_rename(const struct table *table, struct record *record, const char *name) {
    struct text copy = TEXT(record->name);
    text_add(&copy, "%s", name);
    match_rules(table, record);
    /* Names are inherited, so they count only where the start routine is unknown. */
    if (record->site == &table->unknown_site)
        record->thread.seen.origin = libraries_origin_by_thread_name(name);
}
