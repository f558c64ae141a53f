/* Intercepts one object's calls of a function, by rewriting the slot in that object's GOT. */
#pragma once

#define IMPORT_THUNKS 1024
#define IMPORT_THUNK_SIZE 16

#ifndef __ASSEMBLER__
#include "shim/base/got.h"

#include <stdint.h>

/* A call on its way to its target. thunks.S knows this layout. */
struct import_call {
    uintptr_t arguments[6]; /* those in integer registers; all others reach the target unchanged */
    const void *caller;
    void *target;
    /* A handler that also has work to do after the call sets this to a function with the target's
     * prototype, which is then called in the target's place. */
    void *wrapper;
};

/* Runs before the target, and may change the arguments. If a slot has several
 * handlers, the last one to be added runs first. */
typedef void import_handler(struct import_call *call);

/* Returns the target of the call that a wrapper has been given. A wrapper must call this before it
 * does anything else. */
void *imports_wrapped(void);

/* What to do with the calls of one function. Set one of the last two. */
struct interception {
    const char *name;
    import_handler *handler;
    void *replacement; /* is called in its place, for where even a thunk would cost too much */
};

/* Intercepts those of the functions that the object imports. If one of its slots is not safe to
 * rewrite, nothing is changed and the result is false. */
bool imports_intercept_all(struct importer importer, const struct interception *list, size_t count);
/* The same for one function, but also false if the object does not import it. */
bool imports_intercept(struct importer importer, const char *name, import_handler *handler);
bool imports_intercept_slot(const struct got_entry *slot, import_handler *handler);
/* A function that runs `handler` and then `target`, or NULL if no thunk is left. */
void *imports_wrap(void *target, import_handler *handler);

/* The function that a slot leads to in the end, past our thunks. NULL as for got_target. */
void *imports_target(const struct got_entry *slot);
/* The same for the object's import of `name`. NULL also if it has none. */
void *imports_find(struct importer importer, const char *name);
/* If thunks run short, frees those whose targets have been unloaded. */
void imports_prune(void);
#endif
