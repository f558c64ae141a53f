/* The records of a process's threads. Records are never unmapped, so a pointer may be kept while
 * the lock is released, and checked afterwards by the thread's id. */
#pragma once

#include "shim/placer/record.h"

enum { THREAD_LIMIT = 16384, TABLE_BUCKETS = 512 };

struct table {
    pid_t pid;
    const struct rules *rules;
    size_t record_size; /* the caller may keep data of its own after each struct record */

    struct thread *threads;
    struct record *newest;
    int count, reporting_count; /* all threads, and those that report their exit */
    bool main_ended;
    struct site main_site, unknown_site;

    struct record *free;
    char *unused, *chunk_end;
    int allocated;
    bool said_full;
    uint64_t last_id;
    struct record *buckets[TABLE_BUCKETS];
};

#define records_each(each, table)                                                                  \
    for (struct record * (each) = record_of((table)->threads); (each);                             \
         (each) = record_of((each)->thread.next))

/* For a zeroed table. */
void table_init(struct table *table, pid_t pid, const struct rules *rules, size_t record_size);
struct record *table_find(struct table *table, pid_t tid);

/* A zeroed record that is not in the table yet, or NULL. */
struct record *table_reserve(struct table *table);
void table_release(struct table *table, struct record *record);
/* Puts a reserved record in the table, in place of any other of that tid. `site` and `creator` are
 * NULL if the thread's start was not seen. */
void table_insert(struct table *table, struct record *record, pid_t tid, struct site *site,
                  struct record *creator);
void table_remove(struct table *table, struct record *record);

/* The thread is known to be neither starting nor ending. */
void table_confirm(struct record *record);
void table_expect_exit_report(struct table *table, struct record *record);
void table_rename(const struct table *table, struct record *record, const char *name);
