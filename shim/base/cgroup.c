#include "shim/base/cgroup.h"

#include "plan/base/files.h"
#include "plan/base/text.h"

#include <fcntl.h>
#include <unistd.h>

/* A container has a cgroup of its own, or sees its own as the root of a namespace. */
uint64_t cgroup_identify(void) {
    char text[2048] = "";
    enum { LINK_SIZE = 32 };
    if (readlink("/proc/self/ns/cgroup", text, LINK_SIZE) < 0)
        *text = '\0';
    if (files_read(AT_FDCWD, "/proc/self/cgroup", text + LINK_SIZE, sizeof text - LINK_SIZE) < 0)
        return 0;
    return text_hash(TEXT_HASH_START, text, sizeof text);
}
