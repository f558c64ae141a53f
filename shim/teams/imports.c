#include "shim/teams/imports.h"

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

struct interception {
    const char *name;
    import_handler *handler;
};

static bool has_name(const char *name, const void *context) {
    return !strcmp(name, ((const struct interception *)context)->name);
}

static void *to_thunk(const char *name, void *target, const void *context) {
    (void)name;
    import_handler *handler = ((const struct interception *)context)->handler;
    size_t index = ((uintptr_t)target - (uintptr_t)import_thunks) / IMPORT_THUNK_SIZE;
    if (index >= IMPORT_THUNKS)
        return thunk_for(target, handler, NULL);
    for (const struct thunk *thunk = &thunks[index]; thunk; thunk = thunk->earlier)
        if (thunk->handler == handler)
            return target;
    return thunk_for(thunks[index].target, handler, &thunks[index]);
}

bool imports_intercept(struct importer importer, const char *name, import_handler *handler) {
    struct interception interception = {name, handler};
    return got_rewrite(importer, &(struct got_rewrite){has_name, to_thunk, &interception, false});
}
