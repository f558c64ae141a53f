#include "shim/teams/imports.h"

#include "shim/base/objects.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

/* Thunk N of thunks.S serves entry N. An entry is free while it has no handler. */
static struct thunk {
    import_handler *_Atomic handler;
    void *_Atomic target;
} thunks[IMPORT_THUNKS];
extern const char import_thunks[];

/* Called by the thunks. Returns where to jump. */
void *imports_dispatch(struct import_call *call, const char *thunk_code);
void *imports_dispatch(struct import_call *call, const char *thunk_code) {
    const struct thunk *thunk = &thunks[(thunk_code - import_thunks) / IMPORT_THUNK_SIZE];
    int saved_errno = errno;
    call->target = thunk->target;
    thunk->handler(call);
    errno = saved_errno;
    return call->target;
}

static void *thunk_for(void *target, import_handler *handler) {
    for (size_t i = 0; i < IMPORT_THUNKS; i++)
        if (thunks[i].target == target && thunks[i].handler == handler)
            return (void *)(import_thunks + i * IMPORT_THUNK_SIZE);
    for (size_t i = 0; i < IMPORT_THUNKS; i++) {
        import_handler *none = NULL;
        if (atomic_compare_exchange_strong(&thunks[i].handler, &none, handler)) {
            thunks[i].target = target;
            return (void *)(import_thunks + i * IMPORT_THUNK_SIZE);
        }
    }
    return NULL;
}

void imports_prune(void) {
    struct object object;
    for (struct thunk *thunk = thunks; thunk < thunks + IMPORT_THUNKS; thunk++) {
        void *target = thunk->target;
        if (target && !objects_find(&object, (uintptr_t)target) &&
            atomic_compare_exchange_strong(&thunk->target, &target, NULL))
            thunk->handler = NULL;
    }
}

struct interception {
    const char *name;
    import_handler *handler;
};

static bool has_name(const char *name, const void *context) {
    return !strcmp(name, ((const struct interception *)context)->name);
}

static void *to_thunk(const char *name, void *target, const void *context) {
    (void)name;
    bool is_thunk =
        (uintptr_t)target - (uintptr_t)import_thunks < (size_t)IMPORT_THUNKS * IMPORT_THUNK_SIZE;
    return is_thunk ? target : thunk_for(target, ((const struct interception *)context)->handler);
}

bool imports_intercept(struct importer importer, const char *name, import_handler *handler) {
    struct interception interception = {name, handler};
    return got_rewrite(importer, &(struct got_rewrite){has_name, to_thunk, &interception, false});
}
