/* The loaded objects, read past the loader's main lock. dladdr and dlsym would wait for a dlopen
 * whose constructor waits for us, and dlsym would erase a pending dlerror. Call without
 * the lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct object {
    const char *path; /* empty for the program */
    uintptr_t base, low, high;
};

bool objects_find(struct object *object, uintptr_t address);
bool objects_is_ours(const void *address);
/* False for an object's data. Code that was generated at run time lies in no object. */
bool objects_is_code(const void *address);
/* An address in the first object that was loaded from a file of this base name, or NULL. */
const void *objects_by_file_name(const char *name);
/* Whether the loader made this address read-only after relocating it. */
bool objects_is_relro(const void *address);
/* The definitions that a reference to `name`, at `version` if given, could bind to in the objects
 * after ours. Fills at most `limit`; NULL stands for one that only the loader can resolve. */
int objects_definitions(const char *name, const char *version, void **addresses, int limit);
/* How many objects have been unloaded so far. */
uint64_t objects_unloads(void);

/* A child forked while a thread is in dl_iterate_phdr finds the loader's list locked for ever, so a
 * fork waits for our walks. Anything else that may walk the list, as the unwinder does, goes
 * between these two. */
void objects_begin_walk(void);
void objects_end_walk(void);
void objects_before_fork(void);
void objects_after_fork(bool in_child);
