/* Calls that could fail because of our thread, which is stopped for them. */
#include "shim/base/real.h"
#include "shim/core/own_thread.h"

#include <errno.h>

/* The kernel refuses a user or mount namespace to a process with threads. */
#define RETRY_WITHOUT_OUR_THREAD(name, ...)                                                        \
    int result = REAL(name)(__VA_ARGS__);                                                          \
    if (result && (errno == EINVAL || errno == EUSERS) && own_thread_pause(true)) {                \
        result = REAL(name)(__VA_ARGS__);                                                          \
        own_thread_resume();                                                                       \
    }                                                                                              \
    return result

EXPORT int unshare(int flags) {
    RETRY_WITHOUT_OUR_THREAD(unshare, flags);
}

EXPORT int setns(int fd, int type) {
    RETRY_WITHOUT_OUR_THREAD(setns, fd, type);
}

/* glibc has every thread change its ids, and aborts if one cannot. Capabilities are per thread, so
 * ours may lack those that the program kept. */
#define WITHOUT_OUR_THREAD(name, parameters, arguments)                                            \
    EXPORT int name parameters {                                                                   \
        bool paused = own_thread_pause(false);                                                     \
        int result = REAL(name) arguments;                                                         \
        if (paused)                                                                                \
            own_thread_resume();                                                                   \
        return result;                                                                             \
    }

WITHOUT_OUR_THREAD(setuid, (uid_t user), (user))
WITHOUT_OUR_THREAD(setgid, (gid_t group), (group))
WITHOUT_OUR_THREAD(seteuid, (uid_t user), (user))
WITHOUT_OUR_THREAD(setegid, (gid_t group), (group))
WITHOUT_OUR_THREAD(setreuid, (uid_t real, uid_t effective), (real, effective))
WITHOUT_OUR_THREAD(setregid, (gid_t real, gid_t effective), (real, effective))
WITHOUT_OUR_THREAD(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved))
WITHOUT_OUR_THREAD(setresgid, (gid_t real, gid_t effective, gid_t saved), (real, effective, saved))
WITHOUT_OUR_THREAD(setgroups, (size_t count, const gid_t *groups), (count, groups))
WITHOUT_OUR_THREAD(initgroups, (const char *user, gid_t group), (user, group))
/* The thread that replaces ours inherits the caller's new capabilities, and keeps none that the
 * program has dropped. */
WITHOUT_OUR_THREAD(capset, (void *header, const void *data), (header, data))
