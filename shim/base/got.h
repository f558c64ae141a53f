/* Reads and rewrites an object's global offset table, through which it calls other objects.
 *
 * An exported hook would catch every use of a name: a probe for it in a process that lacks the
 * library, and a variable of that name too. A slot is one object's alone, and holds the very
 * definition that the loader bound, which matters when several copies of a library are loaded.
 * Call without the lock: these call the loader. */
#pragma once

#include "shim/base/objects.h"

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
/* The same, if the slot still holds `expected`. */
enum got_swap { GOT_SWAPPED, GOT_CHANGED_MEANWHILE, GOT_NOT_WRITABLE };
enum got_swap got_swap(void **slot, void *expected, void *value);

struct got_entry {
    const struct object *object;
    void *scope;
    void **address;
    const char *name;
    bool is_lazy, is_import; /* an object may also call its own functions through slots */
    int64_t plt_entry;       /* its offset in the object, if the linker has marked it; else 0 */
};
typedef bool got_visitor(const struct got_entry *slot, void *context);

/* Visits the slots for `name`, or all if that is NULL. True if any visit returned true. */
bool got_visit(struct importer importer, const char *name, got_visitor *visit, void *context);
/* The function that a slot leads to. NULL if the slot is not safe to rewrite. */
void *got_target(const struct got_entry *slot);
