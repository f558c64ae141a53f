/* The loaded objects, read past the loader's main lock. dladdr and dlsym would wait for a dlopen
 * whose constructor waits for us, and dlsym would erase a pending dlerror. Call without
 * the lock. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

struct object {
    const char *path; /* empty for the program */
    uintptr_t base, low, high;
    const struct link_map *map;
    const Elf64_Dyn *dynamic;
    const Elf64_Phdr *segments; /* the program headers; each lies at `base` + p_vaddr */
    size_t segment_count;
};

/* These take no lock and leave dlerror alone. The object must not be unloaded meanwhile. */
bool objects_find(struct object *object, uintptr_t address);
/* The object's own definition of a dynamic symbol. NULL also for an indirect function or a
 * thread-local variable, which only the loader can resolve. */
void *objects_symbol(const struct object *object, const char *name);
/* Its soname, or else its file's base name. */
const char *objects_name(const struct object *object);
/* Its first segment of a type that holds `address`, which may be 0 for any; or NULL. */
const Elf64_Phdr *objects_segment(const struct object *object, uint32_t type, uintptr_t address);
/* An entry of its dynamic section, as a number or as an address; 0 if there is none. */
uintptr_t objects_value(const struct object *object, Elf64_Sxword tag);
const void *objects_table(const struct object *object, Elf64_Sxword tag);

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
