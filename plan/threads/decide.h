/* The one entry point of the decisions: from what was observed to each thread's wanted mask, and
 * each team's count and waiting. It reads no file and sets nothing.
 *
 * One rule governs `auto`. A wrong move costs far more than a right one gains, so masks are widened
 * freely, but pinned or narrowed only while a host or worker is busy, and only if we can see a
 * moved thread wait. A LIST or a rule is the user's own decision, and is followed regardless. */
#pragma once

#include "plan/threads/masks.h"
#include "plan/threads/teams.h"

/* Starts zeroed, and is kept from one call to the next. */
struct decision {
    bool engine;                     /* once true, it stays so */
    bool needs_machine, needs_ranks; /* read them, and decide again */
    bool placing;                    /* else every thread has its original mask */
    bool team_is_busy;               /* a host or a worker is */
    bool aux_on;
    struct team_decision teams;
    struct layout layout;
    struct mask_context context;
};

/* Decides every thread's role (roles.h), then the counts and the waiting (teams.h), then every
 * thread's CPU (assign.h). Of the threads, it writes only what is `decided`. */
void decide(struct decision *decision, const struct situation *situation, struct thread *threads);
/* Decides a new thread's role alone, which takes constant time. False if it concerns the other
 * threads too, so that decide() must follow. */
bool decide_new_thread(const struct decision *decision, struct thread *thread);
/* Whether a new thread, which has its mask, should not start on its creator's CPU. */
bool decide_starts_elsewhere(const struct decision *decision, const struct thread *thread);
/* The thread's wanted mask under the last decision. */
void decide_mask(struct cpuset *mask, const struct decision *decision, struct thread *thread);
/* The CPUs for the thread that sweeps, which must disturb no host. */
void decide_sweeper_mask(struct cpuset *mask, const struct decision *decision,
                         struct thread *threads, const struct cpuset *allowed);
