#include "shim/teams/runtimes.h"

#include "plan/base/text.h"
#include "shim/base/objects.h"
#include "shim/base/real.h"
#include "shim/teams/team.h"

#include <errno.h>

/* Handles that have been looked in. A program may ask one handle for thousands of names. */
static void *_Atomic seen[32];
/* The loader may call malloc, and an allocator dlsym. */
static _Thread_local bool attaching;

static void attach(void *handle) {
    struct importer opened = {.scope = handle};
    if (dlinfo(handle, RTLD_DI_LINKMAP, &opened.map))
        return;
    ggml_attach(opened);
    pytorch_attach(opened);
    openblas_attach(opened);
    onnxruntime_attach(opened);
}

void runtimes_attach_opened(void *handle) {
    void *_Atomic *entry =
        &seen[text_hash(TEXT_HASH_START, &handle, sizeof handle) % COUNT_OF(seen)];
    if (*entry == handle || attaching)
        return;
    int saved_errno = errno;
    attaching = true;
    attach(handle);
    attaching = false;
    *entry = handle;
    errno = saved_errno;
}

void runtimes_attach_linked(void) {
    void *program = dlopen(NULL, RTLD_LAZY);
    if (program)
        runtimes_attach_opened(program);
    dlerror();
}

void runtimes_prune(void) {
    for (size_t i = 0; i < COUNT_OF(seen); i++)
        seen[i] = NULL;
    imports_prune();
    ggml_prune();
}

void runtimes_forget(void) {
    team_forget();
    pytorch_forget();
}
