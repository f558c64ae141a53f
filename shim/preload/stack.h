/* What tells one call of pthread_create from another in a stripped binary. Call without
 * the lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { STACK_DEPTH = 14 };

struct stack {
    const void *top; /* the hook's frame */
    uintptr_t code;  /* the start routine, or what std::thread will run */
    uintptr_t frames[STACK_DEPTH];
    const uintptr_t *slots[STACK_DEPTH]; /* where each was kept; NULL if that was not found */
    int depth;
    int identity_depth; /* how many of the frames belong to the identity */
};

/* An address as its object was linked. The program's path is empty. */
struct code_address {
    const char *path;
    uint64_t offset;
};

struct stack_identity {
    uint64_t key; /* the same in every run */
    struct code_address code, creator;
};

/* A call of pthread_create. */
struct call {
    void *(*start)(void *);
    void *argument;
    const void *caller, *frame; /* the hook's return address and frame */
};

/* Unwinds the calls that lead to this one. */
struct stack_identity stack_take(struct stack *stack, const struct call *call);
/* Whether this call has the same stack as an earlier one, told by a few loads. May hold
 * the lock. */
bool stack_repeats(const struct stack *earlier, const struct call *call);
/* A hash of what stack_repeats looks at first. */
uintptr_t stack_hint(const struct call *call);
/* After an unload. */
void stack_forget(void);
