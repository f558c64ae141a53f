/* The records of a process's threads. Records are never unmapped, so a pointer may be kept while
 * the lock is released, and checked afterwards by the thread's id. */
#pragma once

#include "shim/placer/record.h"

enum { THREAD_LIMIT = 16384, TABLE_BUCKETS = 512 };

struct record_list {
    struct thread *first;
    struct record *last;
    int count;
};

struct table {
    pid_t pid;
    const struct rules *rules;
    size_t record_size; /* the caller may keep data of its own after each struct record */

    /* Decisions and sweeps pass over dormant threads, so that their cost follows the threads that
     * run, and not those that exist. */
    struct record_list awake, dormant;
    int reporting_count; /* of the threads that report their exit */
    bool main_ended;
    struct site main_site, unknown_site;

    struct record *free;
    char *unused, *chunk_end;
    int allocated;
    bool said_full;
    uint64_t last_id;
    struct record *buckets[TABLE_BUCKETS];
};

#define records_each(each, list)                                                                   \
    for (struct record * (each) = record_of((list)->first); (each);                                \
         (each) = record_of((each)->thread.next))

/* For a zeroed table. */
void table_init(struct table *table, pid_t pid, const struct rules *rules, size_t record_size);
struct record *table_find(struct table *table, pid_t tid);
int table_count(const struct table *table);

/* A zeroed record that is not in the table yet, or NULL. */
struct record *table_reserve(struct table *table);
void table_release(struct table *table, struct record *record);
/* Puts a reserved record in the table, in place of any other of that tid. `site` and `creator` are
 * NULL if the thread's start was not seen. */
void table_insert(struct table *table, struct record *record, pid_t tid, struct site *site,
                  struct record *creator);
void table_remove(struct table *table, struct record *record);

void table_make_dormant(struct table *table, struct record *record);
/* Makes a dormant record an awake one, and leaves any other as it is. */
void table_wake(struct table *table, struct record *record);
void table_wake_all(struct table *table);
/* Each call gives the next dormant record, in rotation. There must be one. */
struct record *table_next_dormant(struct table *table);

/* The thread is known to be neither starting nor ending. */
void table_confirm(struct record *record);
void table_expect_exit_report(struct table *table, struct record *record);
void table_rename(const struct table *table, struct record *record, const char *name);
