#include "shim/gpu/callers.h"

#include "shim/base/real.h"
#include "shim/gpu/pointers.h"
#include "shim/gpu/table.h"

#include <stdatomic.h>

enum { OBJECT_LIMIT = 2048 };

static const struct link_map *_Atomic visited[OBJECT_LIMIT];

/* False also if there is no room to note it. */
static bool is_first_visit(const struct link_map *map) {
    for (size_t i = 0; i < OBJECT_LIMIT; i++) {
        const struct link_map *found = NULL;
        if (atomic_compare_exchange_strong(&visited[i], &found, map) || found == map)
            return !found;
    }
    return false;
}

void callers_forget(void) {
    for (size_t i = 0; i < OBJECT_LIMIT && visited[i]; i++)
        visited[i] = NULL;
}

static bool wants(const char *name, const void *unused) {
    (void)unused;
    return pointers_know_imported(name);
}

static void *wrap(const char *name, void *target, const void *unused) {
    (void)unused;
    return pointers_wrap(name, target);
}

static void visit(struct importer object) {
    if (!object.map || !is_first_visit(object.map))
        return;
    got_rewrite(object, &(struct got_rewrite){wants, wrap, NULL, .imports_only = true});
    struct importer needed;
    for (int index = 0; got_needed(object, index, &needed); index++)
        visit(needed);
}

void callers_attach(struct importer opened) {
#define NAME(name) #name,
    static const char *const apis[] = {GPU_APIS(NAME) NULL};
    for (const char *const *name = apis; *name; name++) {
        if (real_lookup(opened.scope, *name, NULL)) {
            visit(opened);
            return;
        }
    }
}
