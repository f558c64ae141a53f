/* What is known of an engine's threads and sites, and what has been decided for each. The shim
 * fills in what it sees; facts.c keeps the history; roles.c, seats.c and masks.c decide, in that
 * order. */
#pragma once

#include "plan/base/cpuset.h"
#include "plan/settings/rules.h"
#include "plan/threads/starvation.h"

enum role { ROLE_HELPER, ROLE_HOST, ROLE_WORKER };

/* What kind of code started a thread. */
enum origin { ORIGIN_ENGINE, ORIGIN_SERVICE, ORIGIN_POOL };

enum role_reason {
    REASON_REST,
    REASON_RULE,
    REASON_LIBRARY,
    REASON_PIN,
    REASON_LAUNCHES,
    REASON_RUNTIME,
    REASON_DRIVES,
    REASON_STAND_IN,
    REASON_BEHAVIOUR,
};

struct site_facts {
    enum origin origin;
    bool anonymous; /* it stands for threads that have nothing in common, and so learns nothing */
    bool pool;      /* its threads have behaved as workers */
    int live, peak; /* threads now, and the most at one time */
    struct weight weight;
    struct weight_window window;
    /* Scratch, for one pass over the threads. */
    int crew;
    bool taught;
};

struct facts {
    struct facts *next; /* in order of birth */
    uint64_t id;        /* never used twice */
    struct site_facts *site;
    struct facts *creator; /* stale once its id is not creator_id */
    uint64_t creator_id;

    /* Seen. */
    bool main, launched, called, started_threads, woken;
    enum ruling rule;
    enum origin origin;
    bool chosen;      /* the engine set `own` for this very thread, to less than all CPUs */
    bool pin_lasting; /* of `pin` */
    int pin;          /* the CPU, if `own` is chosen and has one; else -1 */
    int last_cpu;

    /* History, in nanoseconds. */
    struct sample sample;
    struct weight weight;
    struct starve starve;
    int64_t age, busy_for, idle_for, unworked_for, silent_for, uncalled_for;
    int64_t launch_credit; /* how long it has kept launching */
    int64_t outlaunched;   /* how long others have launched since it last did */
    int64_t beside;        /* time busy, less time idle, while the host decoded */
    bool launching;

    /* Decided. */
    enum role role;
    enum role_reason reason;
    bool runtime_host, launch_host, was_launch_host, drives_pool, behaves_as_worker;
    int seat;          /* the CPU where a host or worker is, or counts as being; else -1 */
    int previous_seat; /* scratch */
    int refuge;        /* where its pin went after starving; else -1 */
    bool held;         /* we pin it to its seat */
    bool evicted;      /* its own pin is in the way, and there is no seat for it */
    bool narrowed;

    struct cpuset own; /* the mask that it would have without us */
};

#define facts_each(thread, first)                                                                  \
    for (struct facts * (thread) = (first); (thread); (thread) = (thread)->next)

/* Gives zeroed facts what their site has learned, and counts the thread in. */
void facts_begin(struct facts *thread, struct site_facts *site, struct facts *creator);
/* Teaches the site that one of its threads ran for `run` of its whole `life`. */
void facts_observe_exit(struct facts *thread, int64_t now, int64_t life, int64_t run);
void facts_end(struct facts *thread);
/* The thread that started this one, if it is alive. */
struct facts *facts_creator(const struct facts *thread);

/* Takes in one thread's sample. True if the next should come soon. */
bool facts_observe(struct facts *thread, struct sample sample, uint64_t seed);
/* Once all have their sample: what follows from comparing them. */
void facts_compare(struct facts *threads);

bool facts_pinned(const struct facts *thread);
bool facts_worked_lately(const struct facts *thread);
bool facts_heavy(const struct facts *thread);
bool facts_light(const struct facts *thread);
