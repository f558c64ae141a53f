/* What tells one call of pthread_create from another in a stripped binary. Call without the lock.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { STACK_DEPTH = 14 };

struct stack {
    uintptr_t code; /* the start routine, or what std::thread will run */
    uintptr_t frames[STACK_DEPTH];
    int depth;
    int telling; /* how many of the frames belong to the identity */
};

/* An address as its object was linked. The program's path is empty. */
struct place {
    const char *path;
    uint64_t offset;
};

struct stack_identity {
    uint64_t key; /* the same in every run */
    struct place code, creator;
};

/* Records the calls that lead to `caller`. Returns a hash that holds for this run only. */
uint64_t stack_take(struct stack *stack, void *(*start)(void *), void *argument, void *caller);
/* Finds out whether `start` is std::thread's. True if that is news, and the stack must be taken
 * again. */
bool stack_learn(void *(*start)(void *));
void stack_forget(void);
struct stack_identity stack_identify(const struct stack *stack);
