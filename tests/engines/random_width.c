/* Linked into a copy of the library, in place of its decision: every call gets a width at random.
 */
#include "shim/core/calls.h"

#include <stdint.h>

int real_width(enum runtime_id id, int count, bool repeatable) __asm__("__real_calls_width");
int random_width(enum runtime_id id, int count, bool repeatable) __asm__("__wrap_calls_width");

int random_width(enum runtime_id id, int count, bool repeatable) {
    static _Thread_local __attribute__((tls_model("initial-exec"))) uint64_t seed;
    real_width(id, count, repeatable);
    seed = seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return 1 + (int)((seed >> 33) % (uint64_t)count);
}
