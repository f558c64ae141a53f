#include "shim/base/scopes.h"

#include "shim/base/objects.h"

#include <stdatomic.h>
#include <stddef.h>

enum { NEEDS_LIMIT = 256 };

/* No public call lists the global objects without the lock, so this reads the start of glibc's
 * _rtld_global, which is the same from 2.28 to 2.42. */
struct scope {
    const struct link_map *_Atomic *_Atomic maps;
    atomic_uint count;
};
struct first_namespace {
    const struct link_map *program;
    unsigned object_count;
    const struct scope *global;
};

static int index_of(const struct link_map *map, const struct link_map *const *maps, int count) {
    for (int i = 0; map && i < count; i++)
        if (maps[i] == map)
            return i;
    return -1;
}

/* The scope is a member of the program's link map. Any other layout gives NULL, and then only the
 * caller's needs count. */
static const struct scope *find_global_scope(void) {
    enum { LINK_MAP_LIMIT = 4096 };
    void *state;
    if (!objects_definitions("_rtld_global", NULL, &state, 1))
        return NULL;
    const struct first_namespace *first = state;
    bool is_known = first->program == _r_debug.r_map &&
                    (uintptr_t)first->global - (uintptr_t)first->program < LINK_MAP_LIMIT;
    return is_known ? first->global : NULL;
}

/* The loader replaces the list before it frees the old one, and raises the count after that. So an
 * entry is good if the list is still in place once it has been read. */
static int choose_global(const struct link_map *const *maps, int count) {
    const struct scope *scope = find_global_scope();
    for (unsigned at = 0; scope && at < scope->count;) {
        const struct link_map *_Atomic *list = scope->maps;
        int index = index_of(list[at], maps, count);
        if (list != scope->maps)
            continue;
        if (index >= 0)
            return index;
        at++;
    }
    return -1;
}

/* Breadth first, as the loader goes. */
static int choose_needed(const struct link_map *caller, const struct link_map *const *maps,
                         int count) {
    const struct link_map *queue[NEEDS_LIMIT] = {caller};
    for (int at = 0, length = caller != NULL; at < length; at++) {
        int index = index_of(queue[at], maps, count);
        if (index >= 0)
            return index;
        struct object object = {.base = queue[at]->l_addr, .dynamic = queue[at]->l_ld};
        for (const Elf64_Dyn *entry = object.dynamic; entry->d_tag; entry++) {
            const struct link_map *needed = objects_needed(&object, entry);
            if (needed && length < NEEDS_LIMIT && index_of(needed, queue, length) < 0)
                queue[length++] = needed;
        }
    }
    return -1;
}

int scopes_choose(const struct link_map *caller, const struct link_map *const *maps, int count) {
    int index = choose_global(maps, count);
    return index >= 0 ? index : choose_needed(caller, maps, count);
}
