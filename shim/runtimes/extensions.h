/* Keeps other people's code from ever running at a width that is not the program's count.
 *
 * A runtime may call into an extension, such as a custom operator or compiled code. That may have
 * sized a buffer by the count long ago, or been compiled for one count. So in every other object,
 * the first use of OpenMP inside a narrowed call gives the rest of that call the program's own
 * count. */
#pragma once

#include "shim/runtimes/adapter.h"

struct extensions {
    /* Set these before the first use. */
    enum runtime_id id;
    struct object core;         /* the runtime's main library; those that it needs are its own */
    const char *const *readers; /* globs for the runtime's own functions that use the count */
    import_handler *give_back;  /* has to call nogil_give_back(id) */

    /* When all had been guarded: the last object in the loader's list, where its dynamic section
     * lay, and objects_generation(). */
    const struct link_map *_Atomic last;
    _Atomic uintptr_t last_identity;
    atomic_uint generation;
};

/* Guards one object that is fully loaded. If that cannot be done, the runtime loses its width, and
 * the result is false. */
bool extensions_guard(struct extensions *extensions, struct importer importer);
/* Guards every object that has been loaded since the last time. A library may be opened without
 * anything being looked up in it, so we cannot wait to be told of it. The result is false if no
 * call may be narrowed now. When nothing is new, this takes no lock. Never call it for a
 * constructor, since it would run the constructors of other objects out of their order. */
bool extensions_guard_all(struct extensions *extensions);
