/* Where each launch entry point leads. Lock-free, and at work in an inert process too.
 *
 * Two copies of one CUDA runtime can be loaded at once, and a kernel is known only to the copy that
 * its library was bound to. So an exported entry point has a route for each object that
 * calls it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* thunks.S knows this layout. */
struct route {
    _Atomic uintptr_t high, low; /* the callers that it serves; `high` is 0 while it serves none */
    void *_Atomic target;
    struct route *_Atomic next;
    _Atomic uintptr_t ends; /* the identities of the objects that it leads from and to */
};

/* A thunk's slow path: finds the target for `caller`, and tells of a thread's first launch. */
void *routes_resolve(struct route *first, void *caller);
/* A thunk that counts a launch and jumps to `real`, or NULL if none is left. */
void *routes_thunk_to(void *real);
/* The index of the route to `real`, which is added if need be; -1 if there is no room. */
int routes_find(struct route *routes, int count, void *real);

/* Drops the routes of exported entry points from and to objects that are gone. */
void routes_prune(void);
