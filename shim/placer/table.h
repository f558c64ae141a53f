/* The table of the process's threads. Call with the lock held. Records are never unmapped, so one
 * may be kept across an unlock and checked afterwards by its id. */
#pragma once

#include "plan/base/procfs.h"
#include "plan/threads/masks.h"
#include "shim/preload/sites.h"

#include <pthread.h>

enum { THREAD_LIMIT = 16384 };

struct thread {
    /* Alone in its cache line, since each launch writes it. */
    _Alignas(64) _Atomic uint64_t launches;
    _Atomic uint64_t calls;
    char rest_of_line[48];
    struct thread *previous, *same_bucket;
    pthread_t handle;
    pid_t tid;
    bool hooked;         /* it will tell us of its end */
    bool probation;      /* found by one sweep; it may be in the middle of its birth or its end */
    bool times_its_wait; /* it reads its own wait as it ends, which may be before any sweep */
    bool asked;          /* it was told `own` while it had another mask */

    struct thread *cradle; /* reserved for the next thread that this one starts */

    /* From its creator to its first instruction. */
    void *(*start)(void *);
    void *argument;
    _Atomic uint32_t gate;
    _Atomic bool claimed; /* by the creator to take it in, or by the thread to go without */

    /* From its last instruction to whoever takes it out of the table. */
    int64_t ended, last_run, last_wait;
    struct thread *next_departed;

    /* The sweep's readings. */
    int64_t born, sampled, pinned_since, run, wait, started;
    uint64_t launches_seen, calls_seen;
    char name[THREAD_NAME_SIZE];
    bool owes_wait; /* it has run since `wait` was read */

    /* What apply.c last did, and may do. */
    bool stale; /* `own` changed, so the mask must be worked out again */
    bool moved;
    _Atomic bool ever_moved;
    int hands_off; /* a call that sets or passes on its mask is under way */
    enum mask_kind kind;
    int seat;
    unsigned epoch;
    _Atomic unsigned changes; /* of its mask */
    const char *told;         /* the reason last logged */

    /* These two stay last, and `own` last in `facts`: a record is zeroed only that far. */
    struct facts facts;
    struct cpuset mask; /* what we believe that the kernel has */
};

#define threads_each(each)                                                                         \
    for (struct thread * (each) = threads_of(threads_facts()); (each);                             \
         (each) = threads_of((each)->facts.next))

bool threads_start(void);
void threads_forget(void);

struct facts *threads_facts(void);
struct thread *threads_of(struct facts *facts);
struct site *threads_site(const struct thread *thread);
int threads_count(void);
/* How many will tell us of their end. */
int threads_hooked_count(void);
struct thread *threads_find(pid_t tid);
struct thread *threads_find_handle(pthread_t handle);

/* A zeroed record that is not in the table yet, or NULL. */
struct thread *threads_reserve(void);
void threads_release(struct thread *thread);
/* Puts a reserved record in the table, in place of any other of that tid. */
void threads_insert(struct thread *thread, pid_t tid, struct site *site, struct thread *creator);
/* Promises that the thread will call threads_bind. */
void threads_mark_hooked(struct thread *thread, pthread_t handle);
/* Makes `thread` the calling thread's record. Needs no lock. */
void threads_bind(struct thread *thread);
void threads_remove(struct thread *thread);
/* Without the lock: leaves the calling thread's record for threads_take_departed, and stops
 * counting it as hooked. False, and nothing is done, for the last hooked thread. */
bool threads_depart(struct thread *thread);
struct thread *threads_take_departed(void);

/* Adds a thread of this process whose start was not seen. NULL if it is none or ours, or there is
 * no room. */
struct thread *threads_adopt(pid_t tid);
/* The calling thread, adopted if need be; NULL if it cannot be. */
struct thread *threads_self(void);
void threads_rename(struct thread *thread, const char *name);
/* The tid of a thread that cannot have ended yet. */
pid_t threads_tid_of(pthread_t handle);
