#include "shim/teams/imports.h"

#include "shim/base/log.h"
#include "shim/base/objects.h"

#include <errno.h>
#include <stdatomic.h>

/* Thunk N of thunks.S serves entry N. An entry is free while it has no handler. */
static struct thunk {
    import_handler *_Atomic handler;
    void *_Atomic target;
    const struct thunk *_Atomic earlier; /* that was in the slot before */
} thunks[IMPORT_THUNKS];
extern const char import_thunks[];

/* Called by the thunks. Returns where to jump. */
void *imports_dispatch(struct import_call *call, const char *thunk_code);
void *imports_dispatch(struct import_call *call, const char *thunk_code) {
    const struct thunk *thunk = &thunks[(thunk_code - import_thunks) / IMPORT_THUNK_SIZE];
    int saved_errno = errno;
    call->target = thunk->target;
    for (; thunk; thunk = thunk->earlier)
        thunk->handler(call);
    errno = saved_errno;
    return call->target;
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

static void *thunk_for(void *target, import_handler *handler, const struct thunk *earlier) {
    for (size_t i = 0; i < IMPORT_THUNKS; i++)
        if (thunks[i].target == target && thunks[i].handler == handler &&
            thunks[i].earlier == earlier)
            return (void *)(import_thunks + i * IMPORT_THUNK_SIZE);
    for (size_t i = 0; i < IMPORT_THUNKS; i++) {
        import_handler *none = NULL;
        if (atomic_compare_exchange_strong(&thunks[i].handler, &none, handler)) {
            thunks[i].earlier = earlier;
            thunks[i].target = target;
            return (void *)(import_thunks + i * IMPORT_THUNK_SIZE);
        }
    }
    log_warn_once("too many runtimes; the threads of further ones are not sized");
    return NULL;
}

static bool add_handler(const struct got_entry *slot, void *context) {
    import_handler *handler = (import_handler *)context;
    void *target = got_target(slot);
    size_t index = ((uintptr_t)target - (uintptr_t)import_thunks) / IMPORT_THUNK_SIZE;
    const struct thunk *earlier = index < IMPORT_THUNKS ? &thunks[index] : NULL;
    for (const struct thunk *thunk = earlier; thunk; thunk = thunk->earlier)
        if (thunk->handler == handler)
            return true;
    void *thunk = target ? thunk_for(earlier ? earlier->target : target, handler, earlier) : NULL;
    return thunk && got_write(slot->address, thunk);
}

bool imports_intercept(struct importer importer, const char *name, import_handler *handler) {
    return got_visit(importer, name, add_handler, (void *)handler);
}
