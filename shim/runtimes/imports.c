#include "shim/runtimes/imports.h"

#include "shim/base/log.h"
#include "shim/base/objects.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

/* Thunk N of thunks.S serves entry N. An entry is free while it has no handler. */
static struct thunk {
    import_handler *_Atomic handler;
    void *_Atomic target;
    const struct thunk *_Atomic earlier; /* that was in the slot before */
} thunks[IMPORT_THUNKS];
extern const char import_thunks[];

static _Thread_local void *wrapped;

/* Called by the thunks. Returns where to jump. */
void *imports_dispatch(struct import_call *call, const char *thunk_code);
void *imports_dispatch(struct import_call *call, const char *thunk_code) {
    const struct thunk *thunk = &thunks[(thunk_code - import_thunks) / IMPORT_THUNK_SIZE];
    int saved_errno = errno;
    call->target = thunk->target;
    call->wrapper = NULL;
    for (; thunk; thunk = thunk->earlier)
        thunk->handler(call);
    errno = saved_errno;
    wrapped = call->target;
    return call->wrapper ? call->wrapper : call->target;
}

/* A thunk is right for whatever is loaded at its target, so it is kept until its room is needed. */
void imports_prune(void) {
    for (struct thunk *thunk = thunks;
         thunks[IMPORT_THUNKS - 1].handler && thunk < thunks + IMPORT_THUNKS; thunk++) {
        void *target = thunk->target;
        if (target && !objects_identity((uintptr_t)target) &&
            atomic_compare_exchange_strong(&thunk->target, &target, NULL))
            thunk->handler = NULL;
    }
}

void *imports_wrapped(void) {
    return wrapped;
}

static const struct thunk *thunk_at(const void *address) {
    size_t index = ((uintptr_t)address - (uintptr_t)import_thunks) / IMPORT_THUNK_SIZE;
    return index < IMPORT_THUNKS ? &thunks[index] : NULL;
}

void *imports_wrap(void *target, import_handler *handler) {
    const struct thunk *earlier = thunk_at(target);
    for (const struct thunk *thunk = earlier; thunk; thunk = thunk->earlier)
        if (thunk->handler == handler)
            return target;
    target = earlier ? earlier->target : target;
    for (size_t i = 0; i < IMPORT_THUNKS; i++)
        if (thunks[i].target == target && thunks[i].handler == handler &&
            thunks[i].earlier == earlier)
            return (void *)(import_thunks + i * IMPORT_THUNK_SIZE);
    for (size_t i = 0; i < IMPORT_THUNKS; i++) {
        import_handler *none = NULL;
        if (!thunks[i].handler &&
            atomic_compare_exchange_strong(&thunks[i].handler, &none, handler)) {
            thunks[i].earlier = earlier;
            thunks[i].target = target;
            return (void *)(import_thunks + i * IMPORT_THUNK_SIZE);
        }
    }
    log_warn_once("too many runtimes; the threads of further ones are not sized");
    return NULL;
}

void *imports_target(const struct got_entry *slot) {
    void *target = got_target(slot);
    const struct thunk *thunk = thunk_at(target);
    return thunk ? thunk->target : target;
}

static bool note_target(const struct got_entry *slot, void *target) {
    *(void **)target = imports_target(slot);
    return true;
}

void *imports_find(struct importer importer, const char *name) {
    void *target = NULL;
    got_visit(importer, name, note_target, &target);
    return target;
}

/* Another thread may be adding a handler of its own to the same slot, and neither must be lost. */
static bool rewrite(const struct got_entry *slot, const struct interception *wanted,
                    bool for_real) {
    enum got_swap result = GOT_CHANGED_MEANWHILE;
    while (result == GOT_CHANGED_MEANWHILE) {
        void *found = __atomic_load_n(slot->address, __ATOMIC_ACQUIRE), *target = got_target(slot);
        void *ours = !target               ? NULL
                     : wanted->replacement ? wanted->replacement
                                           : imports_wrap(target, wanted->handler);
        result = ours ? got_swap(slot->address, found, for_real ? ours : found) : GOT_NOT_WRITABLE;
    }
    return result == GOT_SWAPPED;
}

bool imports_intercept_slot(const struct got_entry *slot, import_handler *handler) {
    return rewrite(slot, &(struct interception){.handler = handler}, true);
}

struct batch {
    const struct interception *list;
    size_t count;
    bool for_real, failed;
};

static bool visit_batch(const struct got_entry *slot, void *context) {
    struct batch *batch = context;
    bool is_listed = false;
    /* An empty slot is a weak reference to a function that the process does not have. */
    for (size_t i = 0; i < batch->count && *slot->address; i++) {
        if (strcmp(slot->name, batch->list[i].name) != 0)
            continue;
        batch->failed |= !rewrite(slot, &batch->list[i], batch->for_real);
        is_listed = true;
    }
    return is_listed;
}

/* The first pass takes the thunks, and writes back what each slot holds, to see that it can. */
static bool run_batch(struct importer importer, struct batch batch, bool if_none) {
    if (!got_visit(importer, NULL, visit_batch, &batch))
        return if_none;
    batch.for_real = !batch.failed;
    if (batch.for_real)
        got_visit(importer, NULL, visit_batch, &batch);
    return !batch.failed;
}

bool imports_intercept_all(struct importer importer, const struct interception *list,
                           size_t count) {
    return run_batch(importer, (struct batch){.list = list, .count = count}, true);
}

bool imports_intercept(struct importer importer, const char *name, import_handler *handler) {
    struct interception one = {name, .handler = handler};
    return run_batch(importer, (struct batch){.list = &one, .count = 1}, false);
}
