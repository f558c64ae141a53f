/* Calls that the kernel refuses to a process with a second thread, as ours would be. */
#include "shim/real.h"
#include "shim/sweeper.h"

#include <errno.h>

EXPORT int unshare(int flags) {
    int result = REAL(unshare)(flags);
    if (result && errno == EINVAL && sweeper_pause()) {
        result = REAL(unshare)(flags);
        sweeper_resume();
    }
    return result;
}

EXPORT int setns(int fd, int type) {
    int result = REAL(setns)(fd, type);
    if (result && (errno == EINVAL || errno == EUSERS) && sweeper_pause()) {
        result = REAL(setns)(fd, type);
        sweeper_resume();
    }
    return result;
}
