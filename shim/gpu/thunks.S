/* A thunk for each launch entry point. It finds the route for its caller, counts the launch in the
 * thread's own cache line, and jumps to the target, so it needs no prototype. If it has no route or
 * no counter yet, it calls routes_resolve first. */
#include "plan/base/asm.inc"
#include "shim/gpu/table.h"

/* The layout of struct route. */
#define ROUTE_HIGH 0
#define ROUTE_LOW 8
#define ROUTE_TARGET 16
#define ROUTE_NEXT 24
#define ROUTE_SIZE 40

    .text
#if defined(__x86_64__)
#include "shim/gpu/thunks_x86_64.inc"
#else
#include "shim/gpu/thunks_aarch64.inc"
#endif

    .set route_index, 0

.macro next_thunk
    thunk (route_index * ROUTE_SIZE)
    .set route_index, route_index + 1
.endm

.macro versioned name, version
begin versioned_thunk_\()\name\()_\version
    next_thunk
end versioned_thunk_\()\name\()_\version
    .symver versioned_thunk_\()\name\()_\version, \name@\version
.endm

#define VERSIONED(name, version) versioned name, version;
GPU_EXPORTED(VERSIONED)

    .hidden pointer_thunks
begin pointer_thunks
    .rept POINTER_THUNKS
    .balign POINTER_THUNK_SIZE
    next_thunk
    .endr
end pointer_thunks
