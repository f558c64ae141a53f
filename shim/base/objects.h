/* The loaded objects, read without any lock of the loader's, and without changing dlerror.
 *
 * dladdr and dlsym would wait for a dlopen whose constructor waits for us. dl_iterate_phdr would
 * wait for ever in a child that was forked while another thread was inside it. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

struct object {
    const char *path; /* empty for the program */
    uintptr_t base;
    uintptr_t low, high; /* a range of it that holds the address which it was found by */
    const struct link_map *map;
    const Elf64_Dyn *dynamic;
    const Elf64_Phdr *segments; /* the program headers; each lies at `base` + p_vaddr */
    size_t segment_count;
};

/* For an address that cannot be unloaded meanwhile. */
bool objects_find(struct object *object, uintptr_t address);
bool objects_is_ours(const void *address);
/* False for an object's data. Code that was generated at run time lies in no object. */
bool objects_is_code(const void *address);
/* For any address: where the dynamic section of the object that holds it lies, or 0. This tells an
 * object from another that has taken its place. */
uintptr_t objects_identity(uintptr_t address);
/* Between these, any object may be read, since dlclose waits. Beginning can take a tenth of a
 * second, unless this thread is reading already. */
void objects_begin_reading(void);
void objects_end_reading(void);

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

/* Calls `visit` for each object in the loader's list, until it returns true. Only `path`, `base`,
 * `map` and `dynamic` are filled in. An object may still be loading, and may be visited twice. */
void objects_walk(bool (*visit)(const struct object *, void *), void *context);

/* The object that an entry of its dynamic section names as needed, or NULL. */
const struct link_map *objects_needed(const struct object *object, const Elf64_Dyn *entry);
/* The definitions that a reference to `name`, at `version` if given, could bind to in the objects
 * after ours. Fills at most `limit`; NULL stands for one that only the loader can resolve. */
int objects_definitions(const char *name, const char *version, void **addresses, int limit);

/* Calls `unload`, the real dlclose, which then unmaps no object that is being read. */
int objects_close(int (*unload)(void *), void *handle, bool *unloaded_any);
/* A number that changes whenever that has unloaded something. */
unsigned objects_generation(void);
/* In a forked child. */
void objects_forget(void);
