/* pthread_create, and its default attributes. */
#include "shim/base/real.h"
#include "shim/inherit.h"
#include "shim/preload/lifecycle.h"
#include "shim/preload/own_thread.h"

#include <errno.h>

EXPORT int pthread_create(pthread_t *handle, const pthread_attr_t *attributes,
                          void *(*start)(void *), void *argument) {
    struct birth birth;
    struct call call = {start, argument, __builtin_return_address(0), __builtin_frame_address(0)};
    if (!life_expect(&birth, &call))
        return REAL(pthread_create)(handle, attributes, start, argument);
    int error = REAL(pthread_create)(handle, attributes, life_begin, birth.child);
    /* Under a limit on threads, ours may have taken the last place. */
    bool paused = error == EAGAIN && sweeper_pause(false);
    if (paused)
        error = REAL(pthread_create)(handle, attributes, life_begin, birth.child);
    if (error)
        life_stillborn(&birth);
    else
        life_born(&birth, *handle, attributes);
    if (paused)
        sweeper_resume();
    return error;
}

EXPORT int pthread_setattr_default_np(const pthread_attr_t *attributes) {
    int error = REAL(pthread_setattr_default_np)(attributes);
    if (!error)
        inherit_set_defaults(attributes);
    return error;
}
