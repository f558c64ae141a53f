/* Runs a handler before one object's calls of a function, by rewriting the object's GOT slot. */
#pragma once

#define IMPORT_THUNKS 64
#define IMPORT_THUNK_SIZE 16

#ifndef __ASSEMBLER__
#include "shim/base/got.h"

#include <stdint.h>

/* A call on its way to its target. thunks.S knows this layout. */
struct import_call {
    uintptr_t arguments[6]; /* the integer registers; no floating-point argument is preserved */
    const void *caller;
    void *target;
};

/* Runs before the target, and may change the arguments or the target. Of several handlers for
 * one slot, the last to be added runs first. */
typedef void import_handler(struct import_call *call);

/* False, and nothing changes, if the object has no slot for `name` that is safe to rewrite. */
bool imports_intercept(struct importer importer, const char *name, import_handler *handler);
/* If thunks run short, frees those whose targets have been unloaded. */
void imports_prune(void);
#endif
