/* Reads and rewrites an object's global offset table, through which it calls other objects.
 *
 * An exported hook would catch every use of a name: a probe for it in a process that lacks the
 * library, and a variable of that name too. A slot is one object's alone, and holds the very
 * definition that the loader bound, which matters when several copies of a library are loaded.
 * Call without the lock: these call the loader. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* An object that is fully loaded and cannot be unloaded meanwhile, with a handle that dlsym can
 * find its imports by. */
struct importer {
    const struct link_map *map;
    void *scope;
};

/* The object that defines `name` in the scope of a handle; its `map` is NULL if none does. */
struct importer got_definer(void *scope, const char *name);
/* Where the object keeps the address of a function or variable, or NULL. */
void **got_slot(struct importer importer, const char *name);

/* Stores a pointer in an object's data, also where the loader has made that read-only. */
bool got_write(void **slot, void *value);

struct got_rewrite {
    bool (*wants)(const char *name, const void *context);
    /* What to put in place of `target`. `target` itself counts as done, and NULL as a refusal. */
    void *(*replace)(const char *name, void *target, const void *context);
    const void *context;
    bool imports_only; /* leave alone the names that the object defines itself */
};
/* Rewrites the slots of functions. False if there was none that is safe to rewrite. */
bool got_rewrite(struct importer importer, const struct got_rewrite *rewrite);
