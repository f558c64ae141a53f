/* The hooks that must leave the caller's registers and stack as they are, and so end in a jump.
 *
 * A launch thunk finds its route, counts the launch in its thread's own cache line, and jumps. It needs
 * no prototype. dlsym and syscall ask a picker in C where to jump, so that dlsym still sees its true
 * caller. None of these functions takes a floating-point argument. */
#include "shim/gpu/table.h"

#define ROUTE_HIGH 0
#define ROUTE_LOW 8
#define ROUTE_TARGET 16
#define ROUTE_NEXT 24
#define ROUTE_SIZE 40

.macro begin name
    .globl \name
    .type \name, %function
    .p2align 4
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

    .text
#if defined(__x86_64__)
#include "shim/hooks/entries_x86_64.inc"
#elif defined(__aarch64__)
#include "shim/hooks/entries_aarch64.inc"
#else
#error "libplace supports x86-64 and aarch64"
#endif
    .hidden kernel_call

begin dlsym
    pick loader_pick
end dlsym

begin syscall
    pick syscall_pick
end syscall

    .set route_index, 0

.macro next_thunk
    thunk (route_index * ROUTE_SIZE)
    .set route_index, route_index + 1
.endm

.macro plain name
begin \name
    next_thunk
end \name
.endm

.macro versioned name, version
begin versioned_thunk_\()\name\()_\version
    next_thunk
end versioned_thunk_\()\name\()_\version
    .symver versioned_thunk_\()\name\()_\version, \name@\version
.endm

#define PLAIN(name) plain name;
#define VERSIONED(name, version) versioned name, version;
GPU_ENTRIES(PLAIN, VERSIONED)

    .hidden pointer_thunks
begin pointer_thunks
    .rept POINTER_THUNKS
    .balign POINTER_THUNK_SIZE
    next_thunk
    .endr
end pointer_thunks

    .section .note.GNU-stack, "", %progbits
