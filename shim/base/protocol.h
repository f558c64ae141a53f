/* What placectl and the library say to each other.
 *
 * The library listens on an abstract Unix socket, which goes with its process however that ends.
 * Anyone can bind any such name. So if its own is taken, the library adds a slash and a random
 * number, and a client asks the kernel who listens.
 *
 * It serves root and its own user. In a user namespace all users from outside look alike, so there
 * it also maps a file whose name holds a random key. Only those who may inspect the process can
 * read that in /proc/PID/maps, and they put the name and a tab before their request.
 *
 * The client sends one line: "state", "status", "on", "off", "trial", or "set" with a tab before
 * each NAME=VALUE. The connection ends with the answer, but for one that began with "trial": that
 * takes further requests, and what they change is undone when it ends, unless the last was "keep".
 * Another client's change ends it first.
 *
 * The answer is lines of tab-separated fields, escaped by text_add_safe; a reader skips the lines
 * and fields that it does not know.
 *
 *   state    ENABLED ENGINE CHANGES
 *   team     RUNTIME ASKED NOW WHY WAIT WIDTH UNFITTED
 *            COUNT_LEVER WAIT_LEVER WIDTH_LEVER BUSY
 *   pool     RUNTIME LIBRARY THREADS
 *   setting  NAME=VALUE
 *   thread   TID ROLE HEAVY LOAD WAIT SITE WHY CODE_PATH CODE_OFFSET
 *            CREATOR_PATH CREATOR_OFFSET MOVED
 *   error    MESSAGE
 *   end
 *
 * A pool is one that is too large, and that the library cannot fit. The busiest team is first.
 * ASKED is the count that the program reads back, and UNFITTED the one that it would have without
 * the library. CHANGES counts the changes of masks, counts and waiting so far. Tids are those of
 * the engine's pid namespace. LOAD and WAIT are thousandths of the last sweep. */
#pragma once

#include "plan/base/text.h"

#include <sys/socket.h>
#include <sys/un.h>

enum { PROTOCOL_REQUEST_LIMIT = 16384 };

#define PROTOCOL_KEY_PREFIX "libplace-key-"
/* The inode of the first user namespace, in which every user has a number. The kernel fixes it. */
#define PROTOCOL_FIRST_USER_NAMESPACE 0xeffffffd

/* Containers may share a network namespace and not their pids, so the name holds both. */
static inline socklen_t protocol_address(struct sockaddr_un *address, uint64_t pid_namespace,
                                         long pid) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    struct text name = text_in(address->sun_path + 1, sizeof address->sun_path - 1);
    text_add(&name, "libplace/%llu/%ld", (unsigned long long)pid_namespace, pid);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + name.length);
}
