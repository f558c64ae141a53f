/* The one owner of each thread's masks: the original mask, which it would have without us; the
 * applied mask, which we believe that the kernel has; and whether the engine pinned it. Other
 * modules report events here, and only this one calls sched_setaffinity. */
#pragma once

#include "shim/placer/table.h"

enum { RECENT_MOVES = 4 };

/* What holds for all threads of the process. */
struct affinities {
    const struct cpuset *allowed;
    struct cpuset shown; /* what PLACE_WORKER_COUNT tells the engine that it has; may be empty */
    /* The last few masks that we applied, and the original that each replaced. A thread whose start
     * was not seen may have inherited one from a creator that has since moved or ended. */
    struct recent_move {
        uint64_t applied_hash;
        struct cpuset original;
    } recent[RECENT_MOVES];
    size_t oldest_recent;
    bool said_refused;
    struct cpuset scratch; /* not on the stack, which may have only 16 KiB */
};

/* The kernel's mask of any thread; 0 is the caller. */
bool affinity_read(pid_t tid, struct cpuset *mask);
/* For threads that have no record. 0 or -errno. */
long affinity_write(pid_t tid, const struct cpuset *mask);
/* Whether the kernel still has the applied mask. */
bool affinity_is_intact(struct affinities *all, const struct record *record);

struct thread_start {
    pid_t tid;
    struct record *creator;
    unsigned creator_changes;   /* the creator's count from before the start */
    bool attributes_have_mask;  /* the thread's own, or the default ones */
    const struct record *found; /* a record made for the thread while it was being started */
};
/* A thread has been started, and has not run yet. False if its mask shows that the creator's was
 * changed from outside; the new thread is then recorded as if it had not been. */
bool affinity_started(struct affinities *all, struct record *record,
                      const struct thread_start *start);
/* A thread has been found whose start was not seen. Returns the thread whose mask it seems to have
 * inherited, or NULL. */
struct record *affinity_found(struct affinities *all, struct record *record,
                              const struct table *table);

/* The engine has set the thread's mask. */
void affinity_engine_set(struct affinities *all, struct record *record);
/* The engine has asked for the mask, and the kernel has answered. The answer to give, or NULL for
 * the kernel's. */
const struct cpuset *affinity_engine_asked(struct affinities *all, struct record *record);
/* The engine's pin has lasted, if it has one. True if that is news. */
bool affinity_confirm_pin(struct record *record);
/* Another process has set the thread's mask. */
void affinity_set_from_outside(struct affinities *all, struct record *record);
/* The allowed CPUs were `before`, and the kernel may have changed the thread's mask to fit. */
void affinity_allowed_changed(struct affinities *all, struct record *record,
                              const struct cpuset *before);

/* Between these two the thread's mask is not ours to change. They nest. */
void affinity_suspend(struct record *record);
void affinity_resume(struct record *record);

/* Sets the thread's mask. 0 or -errno. */
long affinity_apply(struct affinities *all, struct record *record, const struct cpuset *mask);
/* Gives a new thread the other CPUs of `wanted`, which is to be applied next. A wide mask alone
 * would leave it queued on `cpu` until a load balance, milliseconds later. False if not done. */
bool affinity_leave_cpu(struct affinities *all, struct record *record, const struct cpuset *wanted,
                        int cpu);
