/* The width of a call, and the calls that are in flight in this process. An adapter asks for the
 * width as a call begins, and brackets the call with calls_enter and calls_leave so that other
 * threads' and siblings' calls can leave room for it.
 *
 * These run on the engine's hot path. They make no system call and take no lock, except on a
 * thread's first call, and the first time that each cause narrows a team. */
#pragma once

#include "shim/core/board.h"
#include "shim/core/state.h"

/* The threads that a call may use which the calling thread is about to make. `count` is the
 * program's own. With `repeatable`, the answer never follows the load. */
int calls_width(enum runtime_id id, int count, bool repeatable);
/* The same for work that we do not see begin. It goes by the lasting limit alone. */
int calls_lasting_width(enum runtime_id id, int count);

/* Makes the thread's counter odd while it is in a call. Only the thread itself writes it, so this
 * needs no locked instruction. */
static inline void calls_count_step(void) {
    struct record *self = local.caller;
    if (!self)
        return;
    uint64_t calls = atomic_load_explicit(&self->calls, memory_order_relaxed);
    calls = local.call_depth ? (calls + 1) | 1 : (calls | 1) + 1;
    atomic_store_explicit(&self->calls, calls, memory_order_relaxed);
    board_show_calls(calls);
}

/* These two nest, and a thread counts as one call however deep it is. */
static inline void calls_enter(void) {
    if (!local.call_depth++)
        calls_count_step();
}

static inline void calls_leave(void) {
    if (!--local.call_depth)
        calls_count_step();
}

static inline bool calls_in_one(void) {
    return local.call_depth;
}
