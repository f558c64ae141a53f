/* dlsym and dlclose. A static CUDA runtime, nvcc's default, calls no launch function by name: it
 * takes cuGetProcAddress from the driver with dlsym, and everything else from that. */
#include "plan/threads/libraries.h"
#include "shim/base/objects.h"
#include "shim/base/real.h"
#include "shim/gpu/pointers.h"
#include "shim/gpu/routes.h"
#include "shim/preload/opened.h"
#include "shim/preload/start.h"
#include "shim/preload/state.h"

#include <errno.h>

static void *find_next(void *handle, const char *name) {
    void *volatile address = ((__typeof__(&dlsym))real_next_dlsym())(handle, name);
    return address;
}

/* RTLD_DEFAULT goes on to the caller's own needs, if it was opened with RTLD_LOCAL. */
static void *find_in_caller(const char *name, void *caller) {
    void *scope = routes_open_scope(caller);
    void *address = scope ? find_next(scope, name) : NULL;
    if (scope)
        REAL(dlclose)(scope);
    return address;
}

/* Vulkan's and other loaders ask their drivers and layers for the same names, and compare the
 * pointers. The last look-up sets dlerror as the caller expects. */
static void *find_gpu_function(void *handle, const char *name) {
    void *address = find_next(handle, name), *caller = __builtin_return_address(0);
    if (!address && handle == RTLD_DEFAULT && !(address = find_in_caller(name, caller)))
        address = find_next(RTLD_NEXT, name);
    struct object object;
    if (objects_find(&object, (uintptr_t)caller) &&
        libraries_is_gpu_loader(text_basename(object.path)))
        return address;
    start_library();
    return pointers_wrap(name, address);
}

/* Where dlsym() goes. For RTLD_NEXT, only the loader knows what is next for the caller. */
void *dlsym_choose_target(void *handle, const char *name);
BARE void *dlsym_choose_target(void *handle, const char *name) {
    /* A program that has opened a library asks it for a function before it uses it. */
    if (handle != RTLD_DEFAULT && handle != RTLD_NEXT && start_library() && !local.inside)
        opened_attach(handle);
    return handle != RTLD_NEXT && name && pointers_know(name) ? (void *)find_gpu_function
                                                              : real_next_dlsym();
}

EXPORT int dlclose(void *handle) {
    bool unloaded_any;
    int result = objects_close(REAL(dlclose), handle, &unloaded_any), saved_errno = errno;
    if (unloaded_any)
        opened_prune();
    errno = saved_errno;
    return result;
}
