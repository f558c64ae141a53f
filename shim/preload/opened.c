#include "shim/preload/opened.h"

#include "plan/base/text.h"
#include "shim/base/real.h"
#include "shim/gpu/callers.h"
#include "shim/gpu/pointers.h"
#include "shim/gpu/routes.h"
#include "shim/teams/runtimes.h"

#include <errno.h>

/* Handles that have been looked in. A program may ask one handle for thousands of names. */
static void *_Atomic seen[32];
/* The loader may call malloc, and an allocator dlsym. */
static _Thread_local bool attaching;

void opened_attach(void *handle) {
    void *_Atomic *entry =
        &seen[text_hash(TEXT_HASH_START, &handle, sizeof handle) % COUNT_OF(seen)];
    if (*entry == handle || attaching)
        return;
    int saved_errno = errno;
    struct importer opened = {.scope = handle};
    attaching = true;
    /* The segments of an object that dlmopen put into another namespace cannot be listed. */
    Lmid_t space;
    if (!dlinfo(handle, RTLD_DI_LMID, &space) && space == LM_ID_BASE &&
        !dlinfo(handle, RTLD_DI_LINKMAP, &opened.map)) {
        runtimes_attach(opened);
        callers_attach(opened);
    }
    attaching = false;
    *entry = handle;
    errno = saved_errno;
}

void opened_attach_program(void) {
    void *program = dlopen(NULL, RTLD_LAZY);
    if (program)
        opened_attach(program);
    dlerror();
}

void opened_prune(void) {
    for (size_t i = 0; i < COUNT_OF(seen); i++)
        seen[i] = NULL;
    runtimes_prune();
    routes_prune();
    pointers_prune();
    callers_forget();
}
