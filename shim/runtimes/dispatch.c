#include "shim/runtimes/dispatch.h"

#include "shim/base/real.h"
#include "shim/runtimes/adapter.h"

#include <string.h>

static const struct adapter *const adapters[RUNTIME_COUNT] = {
    [RUNTIME_NONE] = &no_adapter,
#define RUNTIME(id, adapter_name, ...) [RUNTIME_##id] = &adapter_name##_adapter,
#include "plan/threads/runtime_list.h"
#undef RUNTIME
};

/* A bit for each runtime that has been attached and intercepts calls of its functions. */
static _Atomic uint64_t intercepting;
_Static_assert(RUNTIME_COUNT <= 64, "a runtime needs a bit in `intercepting`");

static const struct adapter *active_adapter(enum runtime_id id) {
    return adapters[id]->watches_while_off || team_levers_are_on() ? adapters[id] : &no_adapter;
}

/* Fills in the object that holds an address, and returns the runtime that it belongs to. */
static enum runtime_id find_runtime(struct object *object, const void *address) {
    if (!objects_find(object, (uintptr_t)address))
        return RUNTIME_NONE;
    enum runtime_id named = runtime_of_file(objects_name(object));
    for (enum runtime_id id = 0; !named && id < RUNTIME_COUNT; id++)
        if (adapters[id]->symbol && objects_symbol(object, adapters[id]->symbol))
            return id;
    return named;
}

BARE bool dispatch_wants_function(const char *name) {
    for (uint64_t left = intercepting; left; left &= left - 1)
        if (adapters[__builtin_ctzll(left)]->intercept(name, RUNTIME_NONE))
            return true;
    return false;
}

/* Another library may export the same name, so what counts is whose function `target` is. */
static import_handler *find_handler(const char *name, const void *target, enum runtime_id caller,
                                    enum runtime_id *owner) {
    struct object object;
    *owner = find_runtime(&object, target);
    return intercepting >> *owner & 1 ? adapters[*owner]->intercept(name, caller) : NULL;
}

static bool intercept_slot(const struct got_entry *slot, void *context) {
    const struct loaded *loaded = context;
    if (!slot->is_import || !*slot->address || !dispatch_wants_function(slot->name))
        return false;
    void *target = imports_target(slot);
    enum runtime_id owner;
    /* A slot that is not safe to rewrite has no known target, so the loader is asked for one. */
    import_handler *handler =
        find_handler(slot->name, target ? target : real_lookup(slot->scope, slot->name, NULL),
                     loaded->runtime, &owner);
    if (handler && !imports_intercept_slot(slot, handler))
        team_drop_width(owner);
    return handler;
}

void *dispatch_wrap_function(const char *name, void *address, const void *caller) {
    struct object object;
    enum runtime_id owner;
    import_handler *handler = find_handler(name, address, find_runtime(&object, caller), &owner);
    void *wrapper = handler && objects_is_code(address) ? imports_wrap(address, handler) : NULL;
    if (handler && !wrapper)
        team_drop_width(owner);
    return wrapper ? wrapper : address;
}

static void attach_others(const struct loaded *loaded, bool only_urgent) {
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++) {
        const struct adapter *adapter = active_adapter(id);
        if (id != loaded->runtime && adapter->attach_other &&
            (adapter->attaches_urgently || !only_urgent))
            adapter->attach_other(loaded);
    }
}

static bool describe(struct loaded *loaded, struct importer importer) {
    *loaded = (struct loaded){.importer = importer};
    loaded->runtime = find_runtime(&loaded->object, importer.map->l_ld);
    return loaded->object.map && !objects_is_ours(importer.map->l_ld);
}

void dispatch_attach(struct importer importer) {
    struct loaded loaded;
    if (!describe(&loaded, importer))
        return;
    const struct adapter *own = active_adapter(loaded.runtime);
    if (loaded.runtime)
        team_note_loaded(loaded.runtime);
    if (own->attach)
        own->attach(&loaded);
    if (own->intercept)
        intercepting |= UINT64_C(1) << loaded.runtime;
    attach_others(&loaded, false);
    if (intercepting)
        got_visit(importer, NULL, intercept_slot, &loaded);
}

void dispatch_attach_urgently(struct importer importer) {
    struct loaded loaded;
    if (describe(&loaded, importer))
        attach_others(&loaded, true);
}

void dispatch_prune(void) {
    imports_prune();
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
        if (adapters[id]->prune)
            adapters[id]->prune();
}

static bool is_named(const char *variable, const char *name) {
    return variable && !strcmp(variable, name);
}

static bool row_lists(enum runtime_id id, const char *name) {
    return adapters[id]->answer_variable && (is_named(runtime_table[id].variables[0], name) ||
                                             is_named(runtime_table[id].wait_variables[0], name));
}

bool dispatch_wants_variable(const char *name) {
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
        if (row_lists(id, name))
            return true;
    return false;
}

const char *dispatch_answer_variable(const char *name, const void *caller) {
    struct object object;
    enum runtime_id id = find_runtime(&object, caller);
    const struct adapter *adapter = active_adapter(id);
    return adapter->answer_variable && row_lists(id, name)
               ? adapter->answer_variable(id, &object, name)
               : NULL;
}

void dispatch_answer_mask(void *mask, size_t size, const void *caller) {
    struct object object;
    const struct adapter *adapter = active_adapter(find_runtime(&object, caller));
    if (adapter->answer_mask)
        adapter->answer_mask(&object, mask, size);
}
