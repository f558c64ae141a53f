/* Where each launch entry point leads. Lock-free, and at work in an inert process too.
 *
 * Two copies of one CUDA runtime can be loaded at once, and a kernel is known only to the copy that
 * its library was bound to. So an exported entry point has a route for each object that
 * calls it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* thunks.S knows this layout. */
struct route {
    _Atomic uintptr_t high, low; /* the callers that it serves; `high` is 0 while it serves none */
    void *_Atomic target;
    struct route *_Atomic next;
    _Atomic bool generated; /* the target lies in no object, so no unload takes it away */
};

/* `first_launch` is called on each thread before its first launch. It is NULL in an inert process.
 */
void routes_start(void (*first_launch)(void));
/* Where to count the calling thread's launches; NULL for nowhere. */
void routes_count_launches_in(_Atomic uint64_t *counter);
/* Treats the calling thread's next launch as its first. */
void routes_report_next_launch(void);

/* A thunk's slow path: finds the target for `caller`, and tells of a thread's first launch. */
void *routes_resolve(struct route *first, void *caller);
/* The definition of `name` that `caller` would have been bound to without us, or NULL. */
void *routes_definition(const char *name, const char *version, void *caller);
/* A handle, to be closed, for the library that `caller` is in and those that it needs; or NULL. */
void *routes_open_scope(void *caller);

/* What to hand out in place of `real`, which a look-up of `name` found. */
void *routes_wrap(const char *name, void *real);
/* Whether routes_wrap has anything to do for this name. */
bool routes_know(const char *name);
/* cuGetProcAddress has four arguments before CUDA 12 and five since. Passing on a fifth that is not
 * there does no harm. */
typedef int routes_lookup(const char *name, void **address, int version, uint64_t flags,
                          void *status);
/* Calls `real`, and wraps what it found. */
int routes_look_up(routes_lookup *real, const char *name, void **address, int version,
                   uint64_t flags, void *status);

/* Drops the routes from and to objects that are gone. */
void routes_prune(void);
