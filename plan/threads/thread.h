/* What is known of an engine's threads, and what has been decided for each. docs/glossary.md
 * defines the terms. Each part of the record has one writer, which its comment names. */
#pragma once

#include "plan/base/cpuset.h"
#include "plan/settings/rules.h"
#include "plan/threads/runtime_table.h"
#include "plan/threads/starvation.h"

enum role { ROLE_HELPER, ROLE_HOST, ROLE_WORKER };

/* What kind of code started a thread: the engine's own, a driver's or allocator's, or a library's
 * that runs a compute pool. */
enum origin { ORIGIN_ENGINE, ORIGIN_SERVICE, ORIGIN_POOL };

enum role_reason {
    REASON_DEFAULT,
    REASON_RULE,
    REASON_LIBRARY,
    REASON_PIN,
    REASON_LAUNCHES,
    REASON_RUNTIME,
    REASON_DRIVES_POOL,
    REASON_NO_OTHER_HOST,
    REASON_BEHAVIOUR,
};

enum mask_kind {
    MASK_ORIGINAL,    /* what the thread would have without us */
    MASK_PINNED,      /* its assigned CPU */
    MASK_SPARE,       /* the spare CPUs */
    MASK_USABLE,      /* all CPUs of the plan */
    MASK_AVOID_HOSTS, /* the same, less the hosts' */
    MASK_ALLOWED,     /* all CPUs of the process, also outside a replica's share */
};

enum { LIBRARY_NAME_SIZE = 64 };

/* What has been learned of the threads of one call site, and so is assumed of the next.
 * Whoever makes the site writes the first five. roles.c writes `starts_workers`, and history.c the
 * rest. */
struct site_history {
    enum runtime_id runtime; /* whose pool its threads are */
    /* The file whose pool they are, which for OpenMP's is the one that called it. It is empty for
     * the threads of a program, an interpreter or a driver, which serve other ends. */
    char library[LIBRARY_NAME_SIZE];
    enum origin origin;
    bool unrelated;     /* it stands for threads with nothing in common, and learns nothing */
    bool may_hold_pool; /* its threads may be workers, since attach sees no call sites */
    bool starts_workers;
    int live, peak; /* threads now, and the most at one time */
    int counted;    /* anyone's scratch, for one pass over the threads */
    struct weight weight;
    struct weight_window window;
};

/* Events. Written by the placer, as its user and its sweep report them. */
struct observed {
    bool main, launched, started_threads;
    bool called_runtime; /* it has made a call that has a width */
    enum ruling rule;
    enum origin origin;
    int last_cpu;
    uint64_t memory_nodes; /* a bit for each NUMA node that its memory is bound to; 0 for any */
};

/* The samples so far, with times in nanoseconds. Written by history.c. */
struct history {
    struct sample sample; /* the latest */
    struct weight weight;
    struct starvation starvation;
    bool woken;     /* it has run since it first went to sleep */
    bool full_load; /* it wants a whole CPU, or nearly */
    int64_t age, busy_for, idle_for, asleep_for, since_work, since_launch, since_call;
    bool launching;
    int64_t launching_for;     /* in total, up to a limit */
    int64_t others_launch_for; /* since this thread last launched */
    int64_t busy_with_host;    /* time busy, less time idle, while a host was decoding */
};

/* Written by decide() and decide_mask(). */
struct decided {
    enum role role;
    enum role_reason reason;
    bool runtime_host, launch_host, was_launch_host, drives_pool, behaves_as_worker;
    int cpu;          /* where a host or worker is, or is assumed to be; else -1 */
    bool pin;         /* we pin it to that CPU */
    int previous_cpu; /* that we pinned it to in the last decision; else -1 */
    int fallback_cpu; /* where the kernel put it after our pin had failed; else -1 */
    bool displaced;   /* the engine pinned it to a CPU that another has been given */
    enum mask_kind mask;
};

/* The thread's mask as the engine sees it. Written by the placer's affinity.c. */
struct engine_affinity {
    bool chosen;        /* the engine set it for this very thread, to less than all CPUs */
    int pin;            /* the CPU, if it is chosen and has one; else -1 */
    bool pin_confirmed; /* the pin has lasted, and so is no probe of the topology */
    struct cpuset original_mask;
};

/* The placer's table.c writes the first five. */
struct thread {
    struct thread *next; /* oldest first */
    uint64_t id;         /* never used twice; 0 once the thread has ended */
    struct site_history *site;
    struct thread *creator; /* read it with thread_creator */
    uint64_t creator_id;

    struct observed seen;
    struct history history;
    struct decided decided;
    struct engine_affinity affinity;
};

#define threads_each(each, first)                                                                  \
    for (struct thread * (each) = (first); (each); (each) = (each)->next)

/* The thread that started this one, if it is alive. */
static inline struct thread *thread_creator(const struct thread *thread) {
    return thread->creator && thread->creator->id == thread->creator_id ? thread->creator : NULL;
}

static inline bool thread_pinned_by_engine(const struct thread *thread) {
    return thread->affinity.pin >= 0 && thread->affinity.pin_confirmed;
}
