/* pthread_create, and its default attributes. */
#include "shim/base/real.h"
#include "shim/core/lifecycle.h"
#include "shim/core/own_thread.h"
#include "shim/core/start.h"

#include <errno.h>

EXPORT int pthread_create(pthread_t *handle, const pthread_attr_t *attributes,
                          void *(*start)(void *), void *argument) {
    struct creation creation;
    struct call call = {start, argument, __builtin_return_address(0)};
    if (!REAL(pthread_create)) /* a weak reference finds ours even where there is no libpthread */
        return EAGAIN;
    if (!start_library() || !thread_create_begin(&creation, &call))
        return REAL(pthread_create)(handle, attributes, start, argument);
    int error = REAL(pthread_create)(handle, attributes, thread_trampoline, creation.child);
    /* Under a limit on threads, ours may be the one too many. */
    bool paused = error == EAGAIN && own_thread_pause(false);
    if (paused)
        error = REAL(pthread_create)(handle, attributes, thread_trampoline, creation.child);
    if (error)
        thread_create_failed(&creation);
    else
        thread_create_done(&creation, *handle, attributes);
    if (paused)
        own_thread_resume();
    return error;
}

EXPORT int pthread_setattr_default_np(const pthread_attr_t *attributes) {
    int error = REAL(pthread_setattr_default_np)(attributes);
    if (!error)
        thread_defaults_changed(attributes);
    return error;
}
