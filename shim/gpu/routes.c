#include "shim/gpu/routes.h"

#include "plan/base/text.h"
#include "shim/base/got.h"
#include "shim/base/real.h"
#include "shim/base/scopes.h"
#include "shim/core/lifecycle.h"
#include "shim/core/start.h"
#include "shim/gpu/device.h"
#include "shim/gpu/table.h"

#include <errno.h>
#include <stdatomic.h>

enum { EXTRA_ROUTES = 256, DEFINITION_LIMIT = 8 };

static const struct entry {
    const char *name, *version;
} entries[] = {
#define VERSIONED(name, version) {#name, #version},
    GPU_EXPORTED(VERSIONED)
#undef VERSIONED
};

/* The first route of each thunk in thunks.S: the exported ones, then those handed out
 * by pointer. */
struct route first_routes[COUNT_OF(entries) + POINTER_THUNKS];
extern const char pointer_thunks[];
static struct route *const pointer_routes = first_routes + COUNT_OF(entries);
static struct route extra_routes[EXTRA_ROUTES];
static atomic_int extra_count;

_Static_assert(sizeof(struct route) == 40, "thunks.S has ROUTE_SIZE");

/* "Not initialised", for CUDA's runtime and HIP alike. */
static int no_runtime(void) {
    return 3;
}

struct candidates {
    void *found[DEFINITION_LIMIT];
    int count;
};

/* A slot that is bound to one candidate rules out the others that define its name too. */
static bool rule_out(const struct got_entry *slot, void *context) {
    struct candidates *all = context;
    struct object bound, other;
    if (all->count < 2 || !slot->is_import || !objects_find(&bound, (uintptr_t)*slot->address))
        return false;
    struct candidates kept = {.count = 0};
    bool is_candidate = false;
    for (int i = 0; i < all->count; i++) {
        objects_find(&other, (uintptr_t)all->found[i]);
        is_candidate |= other.map == bound.map;
        if (other.map == bound.map || !other.map || !objects_symbol(&other, slot->name))
            kept.found[kept.count++] = all->found[i];
    }
    if (is_candidate)
        *all = kept;
    return is_candidate;
}

/* Only the loader can resolve an indirect function. No GPU runtime launches through one. */
static void *ask_loader(const char *name, void *caller) {
    void *address = real_lookup(RTLD_NEXT, name, NULL);
    address = address ? address : real_lookup_in_caller(name, caller);
    dlerror();
    return address;
}

/* The definition that `caller` would have been bound to without us, or NULL. It is found without
 * the loader, which may be running a constructor that waits for this thread. */
static void *find_definition(const struct entry *entry, void *caller) {
    struct candidates all = {.count = 0};
    struct object object, definer;
    const struct link_map *maps[DEFINITION_LIMIT];
    objects_begin_reading();
    all.count = objects_definitions(entry->name, entry->version, all.found, DEFINITION_LIMIT);
    if (objects_find(&object, (uintptr_t)caller) && all.count > 1)
        got_visit((struct importer){object.map, NULL}, NULL, rule_out, &all);
    bool has_indirect = false;
    for (int i = 0; i < all.count; i++) {
        maps[i] = objects_find(&definer, (uintptr_t)all.found[i]) ? definer.map : NULL;
        has_indirect |= !all.found[i];
    }
    int index = all.count > 1 ? scopes_choose(object.map, maps, all.count) : -1;
    objects_end_reading();
    if (index >= 0)
        return all.found[index];
    void *address = has_indirect ? ask_loader(entry->name, caller) : NULL;
    return address ? address : all.found[0];
}

static uintptr_t identify_ends(uintptr_t caller, void *target) {
    return objects_identity(caller) * 31 + objects_identity((uintptr_t)target);
}

static void prune(struct route *routes, size_t count) {
    for (struct route *route = routes; route < routes + count; route++) {
        uintptr_t high = route->high;
        if (high && route->ends != identify_ends(route->low, route->target) &&
            atomic_compare_exchange_strong(&route->high, &high, 0))
            route->target = NULL;
    }
}

void routes_prune(void) {
    prune(first_routes, COUNT_OF(entries));
    prune(extra_routes, EXTRA_ROUTES);
}

static bool claim(struct route *route, void *target, uintptr_t low, uintptr_t high) {
    void *none = NULL;
    if (!atomic_compare_exchange_strong(&route->target, &none, target))
        return false;
    route->ends = identify_ends(low, target);
    route->low = low;
    route->high = high;
    return true;
}

/* With no route left, a caller takes the slow path every time. */
static void add_route(struct route *first, void *target, void *caller) {
    struct object object;
    objects_find(&object, (uintptr_t)caller);
    struct route *route = first;
    do {
        if (claim(route, target, object.low, object.high))
            return;
    } while ((route = route->next));
    int index = extra_count < EXTRA_ROUTES ? extra_count++ : EXTRA_ROUTES;
    if (index >= EXTRA_ROUTES)
        return;
    struct route *added = &extra_routes[index], *next = first->next;
    claim(added, target, object.low, object.high);
    do
        added->next = next;
    while (!atomic_compare_exchange_weak(&first->next, &next, added));
}

static void *find_target(struct route *first, void *caller) {
    if (first >= pointer_routes)
        return first->target;
    const struct route *route = first;
    do {
        if ((uintptr_t)caller < route->high && (uintptr_t)caller >= route->low)
            return route->target;
    } while ((route = route->next));
    void *target = find_definition(&entries[first - first_routes], caller);
    if (target)
        add_route(first, target, caller);
    return target;
}

/* In a forked child, a launch may be the first of our code to run. While the library is still
 * starting, the thread's next launch comes here again. */
static void tell_of_first_launch(void) {
    char address[GPU_ADDRESS_SIZE] = "";
    bool is_active = start_library();
    if (!is_active && state.phase != PHASE_INERT && state.phase != PHASE_FORKED)
        return;
    bool first_in_process = is_active && !atomic_exchange(&state.has_launched, true);
    if (first_in_process)
        device_find_address(address, sizeof address);
    thread_first_launch(first_in_process ? address : NULL);
}

void *routes_resolve(struct route *first, void *caller) {
    int saved_errno = errno;
    void *target = find_target(first, caller);
    if (target && !launch_counter)
        tell_of_first_launch();
    errno = saved_errno;
    return target ? target : (void *)no_runtime;
}

/* Keyed on the pointer, since one name is asked for once for each kind of stream. Such a route is
 * right for whatever is loaded at its target, so it is kept until its room is needed. */
int routes_find(struct route *routes, int count, void *real) {
    for (int i = 0; i < count; i++) {
        if (routes[i].target == real) {
            routes[i].ends = identify_ends(0, real);
            return i;
        }
    }
    if (routes[count - 1].target)
        prune(routes, (size_t)count);
    for (int i = 0; i < count; i++)
        if (claim(&routes[i], real, 0, UINTPTR_MAX))
            return i;
    return -1;
}

void *routes_thunk_to(void *real) {
    int index = routes_find(pointer_routes, POINTER_THUNKS, real);
    return index < 0 ? NULL : (void *)(pointer_thunks + (size_t)index * POINTER_THUNK_SIZE);
}
