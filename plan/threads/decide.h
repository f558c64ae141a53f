/* The one entry point of the decisions: from what was observed to each thread's wanted mask. It
 * reads no file and sets no mask.
 *
 * One rule governs `auto`. A wrong move costs far more than a right one gains, so masks are widened
 * freely, but pinned or narrowed only while a host or worker is busy, and only if we can see a
 * moved thread wait. A LIST or a rule is the user's own decision, and is followed regardless. */
#pragma once

#include "plan/threads/masks.h"
#include "plan/threads/team_limit.h"

/* What is known of the team from its runtime and from the load on its CPUs. */
struct team_facts {
    int size;                   /* as a runtime that can be resized last reported it; else 0 */
    bool suits_pins;            /* it computes in parallel, with its CPUs to itself */
    struct team_limit exceeded; /* a limit that we cannot enforce; `threads` is 0 if none */
};

struct situation {
    const struct settings *settings;
    const struct machine *machine; /* NULL if it has not been read, or is out of date */
    const struct plan *plan;
    bool placement_on;
    bool assume_engine;  /* without waiting for its threads to show it */
    bool measures_waits; /* so that a move which makes a thread wait can be undone */
    /* The program counts its CPUs and starts children by bare system calls, as Go does. We cannot
     * hide a narrow mask from those. */
    bool runtime_reads_masks;
    bool pins_are_inherited;            /* by new threads that we cannot reach in time */
    const struct cpuset *foreign_cores; /* that other engines have claimed; may be NULL */
    struct team_facts team;
};

/* Starts zeroed, and is kept from one call to the next. */
struct decision {
    bool engine;                     /* once true, it stays so */
    bool needs_machine, needs_ranks; /* read them, and decide again */
    bool placing;                    /* else every thread has its original mask */
    bool team_is_busy;               /* a host or a worker is */
    bool aux_on;
    struct layout layout;
    struct mask_context context;
};

/* Decides every thread's role and CPU. */
void decide(struct decision *decision, const struct situation *situation, struct thread *threads);
/* Decides a new thread's role alone, which takes constant time. False if it concerns the other
 * threads too, so that decide() must follow. */
bool decide_new_thread(const struct decision *decision, struct thread *thread);
/* The thread's wanted mask under the last decision. */
void decide_mask(struct cpuset *mask, const struct decision *decision, struct thread *thread);
/* The CPUs for the thread that sweeps, which must disturb no host. */
void decide_sweeper_mask(struct cpuset *mask, const struct decision *decision,
                         struct thread *threads, const struct cpuset *allowed);
