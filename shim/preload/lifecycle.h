/* The events of a thread's life that hooks see. Call without the lock. */
#pragma once

#include "shim/placer/table.h"

struct birth {
    const struct call *call;
    struct thread *child;
    unsigned creator_changes;
};

/* Before the real pthread_create. False if the call is to pass through. */
bool life_expect(struct birth *birth, const struct call *call);
/* The start routine to use, with birth->child for its argument. It waits for life_born. */
void *life_begin(void *child);
void life_born(const struct birth *birth, pthread_t handle, const pthread_attr_t *attributes);
void life_stillborn(const struct birth *birth);
/* The thread key's destructor. */
void life_end(void *thread);
/* Takes those that ended without the lock out of the table. Whoever takes the lock does this. */
void life_bury_departed(void);

/* The calling thread's first launch, or its first since it pinned itself. */
void life_launch(void);
/* Its first call of a runtime that computes on the CPU. */
void life_call_runtime(void);
