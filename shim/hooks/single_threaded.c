/* Calls that could fail because of our thread, which steps aside for them. */
#include "shim/base/real.h"
#include "shim/preload/own_thread.h"

#include <errno.h>

/* The kernel refuses a user or mount namespace to a process with threads. */
#define AGAIN_ALONE(name, ...)                                                                     \
    int result = REAL(name)(__VA_ARGS__);                                                          \
    if (result && (errno == EINVAL || errno == EUSERS) && sweeper_pause(true)) {                   \
        result = REAL(name)(__VA_ARGS__);                                                          \
        sweeper_resume();                                                                          \
    }                                                                                              \
    return result

EXPORT int unshare(int flags) {
    AGAIN_ALONE(unshare, flags);
}

EXPORT int setns(int fd, int type) {
    AGAIN_ALONE(setns, fd, type);
}

/* glibc has every thread change its ids, and aborts if one cannot. Capabilities are per thread, so
 * ours may lack those that the program kept. */
#define ALONE(name, parameters, arguments)                                                         \
    EXPORT int name parameters {                                                                   \
        bool paused = sweeper_pause(false);                                                        \
        int result = REAL(name) arguments;                                                         \
        if (paused)                                                                                \
            sweeper_resume();                                                                      \
        return result;                                                                             \
    }

ALONE(setuid, (uid_t user), (user))
ALONE(setgid, (gid_t group), (group))
ALONE(seteuid, (uid_t user), (user))
ALONE(setegid, (gid_t group), (group))
ALONE(setreuid, (uid_t real, uid_t effective), (real, effective))
ALONE(setregid, (gid_t real, gid_t effective), (real, effective))
ALONE(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved))
ALONE(setresgid, (gid_t real, gid_t effective, gid_t saved), (real, effective, saved))
ALONE(setgroups, (size_t count, const gid_t *groups), (count, groups))
ALONE(initgroups, (const char *user, gid_t group), (user, group))
