/* What tells one call of pthread_create from another in a stripped binary. Call without
 * the lock. */
#pragma once

#include <stdint.h>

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
    const void *caller; /* the hook's return address */
};

/* Unwinds the calls that lead to this one. */
struct stack_identity stack_identify(const struct call *call);
