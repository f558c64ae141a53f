/* dlsym, dlclose and cuGetProcAddress. A static CUDA runtime, nvcc's default, calls no launch
 * function by name: it takes cuGetProcAddress from the driver with dlsym, and everything else from
 * that. */
#include "shim/base/objects.h"
#include "shim/base/real.h"
#include "shim/gpu/routes.h"
#include "shim/preload/sites.h"
#include "shim/preload/stack.h"
#include "shim/preload/start.h"
#include "shim/preload/state.h"
#include "shim/teams/runtimes.h"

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

/* Our own export is never the answer, so that a probe finds no driver where there is none. The last
 * look-up sets dlerror as the caller expects. */
static void *find_gpu_function(void *handle, const char *name) {
    void *address = find_next(handle, name);
    if (address && objects_is_ours(address))
        address = find_next(RTLD_NEXT, name);
    if (!address && handle == RTLD_DEFAULT &&
        !(address = find_in_caller(name, __builtin_return_address(0))))
        address = find_next(RTLD_NEXT, name);
    start_library();
    return routes_wrap(name, address);
}

static void *find_nothing(void *handle, const char *name) {
    (void)handle;
    return find_next(RTLD_NEXT, name);
}

/* Where dlsym() goes. */
void *dlsym_choose_target(void *handle, const char *name);
BARE void *dlsym_choose_target(void *handle, const char *name) {
    /* A program that has opened a library asks it for a function before it uses it. */
    if (handle != RTLD_DEFAULT && handle != RTLD_NEXT && start_library() && !local.inside)
        runtimes_attach_opened(handle);
    if (!name || !routes_know(name))
        return real_next_dlsym();
    if (handle != RTLD_NEXT)
        return (void *)find_gpu_function;
    /* Another hook is looking for its target, and only the loader knows what is next for it. */
    void *any;
    return objects_definitions(name, NULL, &any, 1) ? real_next_dlsym() : (void *)find_nothing;
}

EXPORT int dlclose(void *handle) {
    uint64_t unloads = objects_unloads();
    int result = REAL(dlclose)(handle), saved_errno = errno;
    if (objects_unloads() == unloads)
        return result;
    routes_prune();
    runtimes_prune();
    stack_forget();
    if (state_enter()) {
        sites_forget_addresses();
        state_leave();
    }
    errno = saved_errno;
    return result;
}

#define GET_PROC_ADDRESS(function)                                                                 \
    EXPORT routes_lookup function;                                                                 \
    EXPORT int function(const char *name, void **address, int version, uint64_t flags,             \
                        void *status) {                                                            \
        start_library();                                                                           \
        void *real = routes_definition(#function, NULL, __builtin_return_address(0));              \
        return routes_look_up((routes_lookup *)real, name, address, version, flags, status);       \
    }
GET_PROC_ADDRESS(cuGetProcAddress)
GET_PROC_ADDRESS(cuGetProcAddress_v2)
