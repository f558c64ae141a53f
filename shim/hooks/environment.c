/* getenv. A runtime that looks up its own count or waiting may be given a value that the
 * environment does not hold, so that neither the program nor its children see one. It is exported,
 * since some runtimes ask from their constructors, before their GOT can be reached. */
#include "shim/base/real.h"
#include "shim/core/start.h"
#include "shim/runtimes/dispatch.h"

/* An allocator that is starting may be the caller, so nothing is looked up in the loader. */
BARE static char *find_in_environment(const char *name) {
    __typeof__(&getenv) real = real_known(REAL_getenv);
    if (real)
        return real(name);
    for (char **entry = environ; entry && *entry; entry++) {
        size_t at = 0;
        while (name[at] && name[at] == (*entry)[at])
            at++;
        if (at && !name[at] && (*entry)[at] == '=')
            return *entry + at + 1;
    }
    return NULL;
}

EXPORT BARE char *getenv(const char *name) {
    const char *answer = dispatch_wants_variable(name) && start_library()
                             ? dispatch_answer_variable(name, __builtin_return_address(0))
                             : NULL;
    return answer ? (char *)answer : find_in_environment(name);
}
