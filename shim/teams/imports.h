/* Intercepts one object's calls of a function by rewriting the object's GOT slot for it.
 *
 * An exported hook would catch every caller, and would make a probe for the name succeed in a
 * process that lacks the runtime. A slot also holds the very definition that the loader bound,
 * which matters when several copies of a runtime are loaded. */
#pragma once

#define IMPORT_THUNKS 64
#define IMPORT_THUNK_SIZE 16

#ifndef __ASSEMBLER__
#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* A call on its way to its target. thunks.S knows this layout. */
struct import_call {
    uintptr_t arguments[6]; /* the integer registers; no floating-point argument is preserved */
    const void *caller;
    void *target;
};

/* Runs before the target, and may change the arguments or the target. */
typedef void import_handler(struct import_call *call);

/* An object that is fully loaded and cannot be unloaded meanwhile, with a handle that dlsym can
 * find its imports by. */
struct importer {
    const struct link_map *map;
    void *scope;
};

/* The object that defines `name` in the scope of a handle; its `map` is NULL if none does. */
struct importer imports_definer(void *scope, const char *name);
bool imports_has(struct importer importer, const char *name);
/* False, and nothing changes, if the object has no slot for `name` that is safe to rewrite. */
bool imports_intercept(struct importer importer, const char *name, import_handler *handler);
/* Frees the thunks whose targets have been unloaded. */
void imports_prune(void);
#endif
