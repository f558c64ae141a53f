/* What the engine sets for a thread's CPUs, and what it is told when it asks. Call without the
 * lock. */
#pragma once

#include "shim/placer/table.h"

/* A thread, by its handle or else by its tid, where 0 is the caller. */
struct target {
    const pthread_t *handle;
    pid_t tid;
};

struct choice {
    struct thread *thread;
    uint64_t id;
};

/* These two go around the real call, and keep us off the thread meanwhile. */
struct choice choices_begin(struct target target);
void choices_end(struct choice choice, bool succeeded);

/* After a real call that succeeded: rewrites `mask` as it would be without us. */
void choices_answer(struct target target, void *mask, size_t size);
/* The number of CPUs to tell the code at `caller` in place of `real`. */
long choices_count(long real, const void *caller);
