#include "shim/hooks/opened.h"

#include "shim/base/log.h"
#include "shim/base/objects.h"
#include "shim/base/real.h"
#include "shim/gpu/pointers.h"
#include "shim/gpu/routes.h"
#include "shim/runtimes/dispatch.h"

#include <errno.h>
#include <stdatomic.h>

enum { OBJECT_LIMIT = 4096, GONE = 1 };

/* The objects that have been offered, by their dynamic sections. The first 0 ends the list. */
static _Atomic uintptr_t known[OBJECT_LIMIT];

/* The threads that may be offering an object. One that a fork has left behind counts for good. */
static atomic_int offering;

/* True for the first thread that tries. */
static bool claim(const struct link_map *map) {
    for (size_t i = 0; i < OBJECT_LIMIT && known[i]; i++)
        if (known[i] == (uintptr_t)map->l_ld)
            return false;
    for (size_t i = 0; i < OBJECT_LIMIT; i++) {
        uintptr_t found = known[i];
        if (found <= GONE &&
            atomic_compare_exchange_strong(&known[i], &found, (uintptr_t)map->l_ld))
            return true;
        if (found == (uintptr_t)map->l_ld)
            return false;
    }
    log_warn_once("more than %d libraries; runtimes in further ones are not seen", OBJECT_LIMIT);
    return false;
}

/* Unless this thread has `claimed` the object, another has, and may not be done with it. Waiting
 * for that could deadlock, so this one repeats the part without which the object must not run. */
static void offer(struct importer importer, bool claimed, bool has_gpu) {
    struct object object;
    if (!objects_find(&object, (uintptr_t)importer.map->l_ld))
        return;
    for (const Elf64_Dyn *entry = object.dynamic; entry->d_tag; entry++) {
        struct importer needed = {objects_needed(&object, entry), importer.scope};
        if (needed.map && claim(needed.map))
            offer(needed, true, has_gpu);
        else if (needed.map && offering > 1)
            dispatch_attach_urgently(needed);
    }
    if (claimed)
        dispatch_attach(importer);
    else
        dispatch_attach_urgently(importer);
    if (claimed && has_gpu)
        pointers_wrap_imports(importer);
}

void opened_attach(void *handle) {
    int saved_errno = errno;
    struct importer opened = {.scope = handle};
    Lmid_t space;
    offering++;
    /* The program's handle can be had before its libraries have run their constructors. What
     * dlmopen put into another namespace is not bound to our hooks. */
    bool is_library = !dlinfo(handle, RTLD_DI_LINKMAP, &opened.map) && opened.map != _r_debug.r_map;
    bool claimed = is_library && claim(opened.map);
    if ((claimed || (is_library && offering > 1)) && !dlinfo(handle, RTLD_DI_LMID, &space) &&
        space == LM_ID_BASE) {
        /* A BLAS may open its OpenMP for all to use, and then a library that does not say that it
         * needs it. */
        struct importer openmp = got_definer(RTLD_DEFAULT, "GOMP_parallel");
        if (openmp.map && claim(openmp.map))
            offer(openmp, true, false);
        offer(opened, claimed, pointers_may_be_in(handle));
    }
    offering--;
    errno = saved_errno;
}

/* Nothing needs a preloaded library, so this goes by the list as far as the loader, which comes
 * after them all and before whatever a constructor has opened. */
void opened_attach_program(void) {
    void *program = dlopen(NULL, RTLD_LAZY);
    bool has_gpu = pointers_may_be_in(program);
    for (const struct link_map *map = _r_debug.r_map; map && map->l_addr != _r_debug.r_ldbase;
         map = map->l_next)
        if (claim(map))
            offer((struct importer){map, program}, true, has_gpu);
    dlerror();
}

void opened_prune(void) {
    for (size_t i = 0; i < OBJECT_LIMIT && known[i]; i++) {
        uintptr_t dynamic = known[i];
        if (dynamic != GONE && objects_identity(dynamic) != dynamic)
            atomic_compare_exchange_strong(&known[i], &dynamic, GONE);
    }
    dispatch_prune();
    routes_prune();
}
