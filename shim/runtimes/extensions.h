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

    /* The last object in the loader's list when all had been guarded, and objects_generation()
     * then.
     */
    const struct link_map *_Atomic last;
    atomic_uint generation;
};

/* Guards every object that has been loaded since the last time. A library may be opened without
 * anything being looked up in it, so we cannot wait to be told of it. If one cannot be guarded, the
 * runtime loses its width, and the result is false. When nothing is new, this takes no lock. */
bool extensions_guard_all(struct extensions *extensions);
