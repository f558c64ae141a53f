/* LLVM's OpenMP, and Intel's, which it comes from.
 *
 * kmp_set_blocktime says how long the calling thread's workers spin, so it is called on that thread,
 * just before a parallel region. The default count is out of reach: the runtime copies `environ`
 * without getenv, and binds its workers to the mask that it counts. */
#include "shim/teams/adapters.h"

#include <stdatomic.h>

enum { DEFAULT_MILLISECONDS = 200 };

/* Of the first copy. The runtime itself refuses to run beside a second. */
static struct object library;
static int (*get_blocktime)(void);
static void (*_Atomic set_blocktime)(int);

static void before_region(struct import_call *call) {
    static _Thread_local bool sleeps, was_set;
    if (sleeps == team_sleeps() || (uintptr_t)call->target - library.low >= library.high - library.low)
        return;
    sleeps = !sleeps;
    /* A time that the program has set stays. */
    if (sleeps)
        was_set = !team_keeps_waiting(RUNTIME_LLVM_OPENMP) && get_blocktime() == DEFAULT_MILLISECONDS;
    if (was_set && (sleeps || !get_blocktime()))
        set_blocktime(sleeps ? 0 : DEFAULT_MILLISECONDS);
}

static void attach_runtime(const struct object *found) {
    if (!team_keeps_count(RUNTIME_LLVM_OPENMP))
        team_fit(RUNTIME_LLVM_OPENMP, 0);
    void (*set)(int) = (void (*)(int))objects_symbol(found, "kmp_set_blocktime");
    get_blocktime = (int (*)(void))objects_symbol(found, "kmp_get_blocktime");
    if (set && get_blocktime && !team_keeps_waiting(RUNTIME_LLVM_OPENMP) && adapter_keep_loaded(found)) {
        library = *found;
        set_blocktime = set;
        team_choose_waiting(RUNTIME_LLVM_OPENMP);
    }
}

void llvm_openmp_attach(const struct loaded *loaded) {
    if (loaded->runtime == RUNTIME_LLVM_OPENMP) {
        if (!set_blocktime)
            attach_runtime(&loaded->object);
    } else if (set_blocktime) {
        imports_intercept(loaded->importer, "__kmpc_fork_call", before_region);
        imports_intercept(loaded->importer, "GOMP_parallel", before_region);
    }
}
