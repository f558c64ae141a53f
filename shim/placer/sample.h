/* Takes one thread's sample, in three steps so that /proc is read without the lock. */
#pragma once

#include "shim/placer/process.h"
#include "shim/placer/record.h"

struct reading {
    /* Copied from the record, which may be gone by the time that the rest has been read. */
    struct record *record;
    uint64_t id;
    pid_t tid;
    bool reports_exit, wants_stat, pinned_by_us;
    struct thread_totals totals;

    int64_t used; /* CPU time since the last sample */
    bool nearly_idle, has_stat;
    struct task_stat stat;
};

/* With the lock. `thorough` sweeps also do what is too costly for every one. */
void sample_prepare(struct reading *reading, struct record *record, bool needs_names,
                    bool thorough);
/* Without it. */
void sample_read(struct reading *reading, const struct process *process, bool thorough);
/* With it, for a record that still has the reading's id. False if the thread has ended. */
bool sample_finish(struct sample *sample, const struct reading *reading);

enum { THOROUGH_EVERY = 10 };
