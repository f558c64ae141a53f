#include "shim/runtimes/extensions.h"

#include "plan/base/files.h"
#include "shim/base/real.h"
#include "shim/runtimes/nogil.h"

static const char *const openmp_users[] = {"omp_get_max_threads*", "omp_set_num_threads*",
                                           "GOMP_parallel*", "__kmpc_fork_call*", NULL};

struct guarding {
    struct extensions *extensions;
    bool failed;
};

static bool uses_count(const struct got_entry *slot, void *extensions) {
    return slot->is_import && *slot->address &&
           (text_any_glob(openmp_users, slot->name) ||
            text_any_glob(((const struct extensions *)extensions)->readers, slot->name));
}

static bool guard_slot(const struct got_entry *slot, void *context) {
    struct guarding *guarding = context;
    if (uses_count(slot, guarding->extensions))
        guarding->failed |= !imports_intercept_slot(slot, guarding->extensions->give_back);
    return false;
}

/* The runtime's OpenMP and its BLAS count as its own, even if they are opened later. */
static bool is_own(const struct extensions *extensions, const struct object *object) {
    enum runtime_id id = runtime_of_file(objects_name(object));
    if (id == extensions->id || runtime_table[id].is_openmp || runtime_table[id].is_blas)
        return true;
    for (const Elf64_Dyn *entry = extensions->core.dynamic; entry->d_tag; entry++)
        if (objects_needed(&extensions->core, entry) == object->map)
            return true;
    return false;
}

static bool guard(struct extensions *extensions, struct importer importer) {
    struct object object;
    if (!objects_find(&object, (uintptr_t)importer.map->l_ld))
        return true;
    bool is_extension = adapter_needs(&object, extensions->id);
    bool has_imports = is_extension || got_slot(importer, "PyGILState_Ensure") ||
                       got_visit(importer, NULL, uses_count, extensions);
    if (!has_imports || is_own(extensions, &object))
        return true;
    struct guarding guarding = {.extensions = extensions};
    got_visit(importer, NULL, guard_slot, &guarding);
    return !guarding.failed &&
           (is_extension ? nogil_follow(importer) : nogil_follow_callbacks(importer));
}

bool extensions_guard(struct extensions *extensions, struct importer importer) {
    bool is_guarded = guard(extensions, importer);
    if (!is_guarded)
        team_drop_width(extensions->id);
    return is_guarded;
}

struct search {
    const struct link_map *after, *found;
    uintptr_t identity;
    bool is_next;
    char path[PATH_LIMIT];
};

static bool find_next(const struct object *object, void *context) {
    struct search *search = context;
    if (!search->is_next && search->after) {
        search->is_next = object->map == search->after;
        return false;
    }
    struct text path = TEXT(search->path);
    text_add(&path, "%s", object->path);
    search->found = object->map;
    search->identity = (uintptr_t)object->dynamic;
    return true;
}

/* Opening an object again waits until it is fully loaded, and keeps it loaded meanwhile. That fails
 * only for one whose loading has failed, and which is gone again. */
static bool guard_new_objects(struct extensions *extensions, const struct link_map *last,
                              unsigned generation) {
    uintptr_t last_identity = extensions->last_identity;
    for (;;) {
        struct search search = {.after = last};
        objects_walk(find_next, &search);
        if (!search.found && search.is_next)
            break;
        if (!search.found) { /* `last` has been unloaded */
            last = NULL;
            continue;
        }
        void *handle = dlopen(*search.path ? search.path : NULL, RTLD_LAZY | RTLD_NOLOAD);
        bool is_guarded =
            !handle || extensions_guard(extensions, (struct importer){search.found, handle});
        if (handle)
            REAL(dlclose)(handle);
        if (!is_guarded)
            return false;
        last = search.found;
        last_identity = search.identity;
    }
    dlerror();
    extensions->last_identity = last_identity;
    extensions->last = last;
    extensions->generation = generation;
    return true;
}

/* libc unloads some objects without dlclose, which the generation does not show. And a child that
 * was forked during a dlopen has a half-loaded object for good, which must not be opened again. */
bool extensions_guard_all(struct extensions *extensions) {
    objects_begin_reading();
    unsigned generation = objects_generation();
    uintptr_t identity = extensions->last_identity;
    bool is_there = extensions->generation == generation && objects_identity(identity) == identity;
    const struct link_map *last = is_there ? extensions->last : NULL;
    bool is_current = last && !last->l_next;
    objects_end_reading();
    return is_current ||
           (_r_debug.r_state == RT_CONSISTENT && guard_new_objects(extensions, last, generation));
}
