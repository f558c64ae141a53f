/* dlsym and dlclose. dlsym tells us of newly opened libraries, and is how some programs reach the
 * functions that we watch. A static CUDA runtime, nvcc's default, calls no launch function by name:
 * it takes cuGetProcAddress from the driver with dlsym, and everything else from that. */
#include "plan/threads/libraries.h"
#include "shim/base/objects.h"
#include "shim/base/real.h"
#include "shim/core/start.h"
#include "shim/core/state.h"
#include "shim/gpu/pointers.h"
#include "shim/hooks/opened.h"
#include "shim/runtimes/dispatch.h"

#include <errno.h>

/* Vulkan's and other loaders ask their drivers and layers for the same names as a program does, and
 * compare the pointers, so they get the real ones. */
static void *wrap_launch(const char *name, void *address, void *caller) {
    struct object object;
    bool is_loader = objects_find(&object, (uintptr_t)caller) &&
                     libraries_is_gpu_loader(text_basename(object.path));
    return is_loader ? address : pointers_wrap(name, address);
}

/* The last look-up sets dlerror as the caller expects. */
static void *find_and_wrap(void *handle, const char *name) {
    void *address = real_lookup_next(handle, name), *caller = __builtin_return_address(0);
    if (!address && handle == RTLD_DEFAULT && !(address = real_lookup_in_caller(name, caller)))
        address = real_lookup_next(RTLD_NEXT, name);
    return pointers_know(name) ? wrap_launch(name, address, caller)
                               : dispatch_wrap_function(name, address, caller);
}

/* Where dlsym() goes. For RTLD_NEXT, only the loader knows what is next for the caller. */
void *dlsym_choose_target(void *handle, const char *name);
BARE void *dlsym_choose_target(void *handle, const char *name) {
    /* A program that has opened a library asks it for a function before it uses it. */
    if (handle != RTLD_DEFAULT && handle != RTLD_NEXT && start_library() && !local.inside)
        opened_attach(handle);
    bool is_watched =
        handle != RTLD_NEXT && name && (pointers_know(name) || dispatch_wants_function(name));
    return is_watched ? (void *)find_and_wrap : real_next_dlsym();
}

EXPORT int dlclose(void *handle) {
    bool unloaded_any;
    int result = objects_close(REAL(dlclose), handle, &unloaded_any), saved_errno = errno;
    if (unloaded_any)
        opened_prune();
    errno = saved_errno;
    return result;
}
