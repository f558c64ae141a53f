/* Passes what the hooks see to the adapters (adapter.h). Call these without the lock. */
#pragma once

#include "shim/runtimes/imports.h"

/* For each loaded object, once its constructors have run. It changes dlerror. */
void dispatch_attach(struct importer loaded);
/* The part of that without which the object's code could give wrong results. Several threads may
 * call it at once. */
void dispatch_attach_urgently(struct importer loaded);
/* After a dlclose that has unloaded something. */
void dispatch_prune(void);

/* Whether an adapter may want to intercept a function of this name. It only compares names. */
bool dispatch_wants_function(const char *name);
/* What dlsym should return to the code at `caller`, in place of the `address` that it found. */
void *dispatch_wrap_function(const char *name, void *address, const void *caller);

/* Whether an adapter may want to answer for this variable. It only compares names. */
bool dispatch_wants_variable(const char *name);
/* What to tell the code at `caller` of that variable, or NULL for the environment's own value. */
const char *dispatch_answer_variable(const char *name, const void *caller);
/* May narrow the mask that the code at `caller` is about to be given. */
void dispatch_answer_mask(void *mask, size_t size, const void *caller);
