/* The placer's record of a thread. Each part has one writer, which its comment names. */
#pragma once

#include "plan/base/procfs.h"
#include "plan/threads/thread.h"

#include <sys/types.h>

enum { SITE_PATH_SIZE = 256 };

/* An address as its object was linked. */
struct location {
    char path[SITE_PATH_SIZE];
    uint64_t offset;
};

/* A place in the program that starts threads. */
struct site {
    struct site_history history;
    char name[80];
    struct location code, creator; /* what its threads run, and the code that starts them */
    uint64_t matches;              /* a bit for each of PLACE_RULES that it matches */
    /* For report.c: the reason and the mask last logged for a new thread. */
    const char *logged_reason;
    uint64_t logged_mask;
};

/* The totals at the last sweep. Written by sample.c. */
struct thread_totals {
    int64_t at, run;
    int64_t wait;       /* -1 until it has been read */
    int64_t start_time; /* in clock ticks since boot; 0 until it has been read */
    uint64_t launches, calls;
    bool runnable_without_cpu; /* we pin it, and it was runnable but had hardly run */
    bool wait_is_stale;        /* the thread has run since `wait` was read */
};

/* The thread's mask as the kernel has it. Written by affinity.c. */
struct kernel_affinity {
    bool moved; /* it differs from the original mask */
    _Atomic bool ever_moved;
    _Atomic unsigned changes;
    int suspended;      /* calls under way that set the mask, or pass it to a child process */
    bool told_original; /* the engine has asked for the mask since it last set it */
    int64_t pinned_at;  /* by the engine */
    struct cpuset applied_mask;
};

struct record {
    /* These are used without the lock, so they have a cache line of their own. The thread itself
     * writes the first two. */
    _Alignas(64) _Atomic uint64_t launches;
    _Atomic uint64_t calls; /* counts the start and the end of each, so it is odd during one */
    /* What `calls` was when the sweep saw the thread sleep through a call. Written by sample.c. */
    _Atomic uint64_t asleep_in_call;
    _Atomic int mask_cpus; /* the size of its original mask. Written by affinity.c. */

    /* Written by table.c. */
    _Alignas(64) struct record *previous;
    struct record *next_in_bucket;
    pid_t tid;
    bool reports_exit; /* else only a sweep can tell that it has ended */
    bool unconfirmed;  /* a sweep has found it, and it may be in the middle of its start or end */
    bool dormant;
    struct site *site;
    int64_t added_at;
    char name[THREAD_NAME_SIZE];

    struct thread_totals last;
    const char *logged_reason; /* written by report.c */
    struct kernel_affinity kernel;
    struct thread thread;
};

static inline struct record *record_of(const struct thread *thread) {
    return thread ? (struct record *)((char *)thread - offsetof(struct record, thread)) : NULL;
}

/* A call that has slept since the last sweep, as for a peer over the network, does not count. */
static inline bool record_is_in_call(const struct record *record) {
    uint64_t calls = record->calls;
    return calls % 2 && calls != record->asleep_in_call;
}
