/* The engine's own dealings with masks: what it sets, what it is told when it asks, and what its
 * child processes inherit. Call without the lock. */
#pragma once

#include "shim/core/state.h"

/* A thread, by its handle or else by its tid, where 0 is the caller. */
struct target {
    const pthread_t *handle;
    pid_t tid;
};

struct pending_set {
    struct record *record;
    uint64_t id;
};

/* These two go around the real call, and keep us from moving the thread meanwhile. */
struct pending_set engine_set_begin(struct target target);
void engine_set_end(struct pending_set pending, bool succeeded);
/* After a set_mempolicy of the calling thread that succeeded. */
void engine_set_memory_policy(int mode, const unsigned long *nodes);

/* After a real call that succeeded: rewrites `mask` as it would be without us. */
void engine_answer_mask(struct target target, void *mask, size_t size);
/* The number of CPUs to tell the code at `caller` in place of `real`. */
long engine_answer_count(long real, const void *caller);

/* Around a call that starts a process, the calling thread has its original mask. */
void engine_spawn_begin(void);
void engine_spawn_end(void);
