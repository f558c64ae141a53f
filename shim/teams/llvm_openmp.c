/* LLVM's OpenMP, and Intel's, which it comes from.
 *
 * As it starts, and again in a forked child, it counts the CPUs and then copies `environ`, without
 * getenv. So between the two it is given an environment of its own, which has the count.
 * kmp_set_blocktime says how long the calling thread's workers spin, so it is called on that
 * thread, just before a parallel region. */
#include "plan/base/mem.h"
#include "shim/teams/adapters.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_MILLISECONDS = 200 };

/* Of the first copy. The runtime itself refuses to run beside a second. */
static struct object library;
static void **environ_slot;
static int (*get_blocktime)(void);
static void (*_Atomic set_blocktime)(int);

static void before_region(struct import_call *call) {
    static _Thread_local bool sleeps, was_set;
    if (sleeps == team_sleeps() ||
        (uintptr_t)call->target - library.low >= library.high - library.low)
        return;
    sleeps = !sleeps;
    /* A time that the program has set stays. */
    if (sleeps)
        was_set =
            !team_keeps_waiting(RUNTIME_LLVM_OPENMP) && get_blocktime() == DEFAULT_MILLISECONDS;
    if (was_set && (sleeps || !get_blocktime()))
        set_blocktime(sleeps ? 0 : DEFAULT_MILLISECONDS);
}

/* The runtime holds a lock of its own while it starts. */
static void before_sysconf(struct import_call *call) {
    static char **own, entry[32];
    static size_t size;
    int name = (int)call->arguments[0];
    if (name != _SC_NPROCESSORS_CONF && name != _SC_NPROCESSORS_ONLN)
        return;
    const char *count = team_answer_count(RUNTIME_LLVM_OPENMP);
    size_t length = 0;
    while (environ && environ[length])
        length++;
    mem_free(own, size);
    size = (length + 2) * sizeof *own;
    own = count && length ? mem_alloc(size) : NULL;
    if (own) {
        struct text text = TEXT(entry);
        text_add(&text, "OMP_NUM_THREADS=%s", count);
        *own = entry;
        memcpy(own + 1, environ, length * sizeof *own);
    }
    got_write(environ_slot, own ? &own : &environ);
}

static void attach_runtime(struct importer importer, const struct object *found) {
    if (!adapter_keep_loaded(found))
        return;
    library = *found;
    environ_slot = got_slot(importer, "environ");
    if (environ_slot)
        imports_intercept(importer, "sysconf", before_sysconf);
    void (*set)(int) = (void (*)(int))objects_symbol(found, "kmp_set_blocktime");
    get_blocktime = (int (*)(void))objects_symbol(found, "kmp_get_blocktime");
    if (set && get_blocktime && !team_keeps_waiting(RUNTIME_LLVM_OPENMP)) {
        set_blocktime = set;
        team_choose_waiting(RUNTIME_LLVM_OPENMP);
    }
}

void llvm_openmp_attach(const struct loaded *loaded) {
    if (loaded->runtime == RUNTIME_LLVM_OPENMP) {
        if (!library.map)
            attach_runtime(loaded->importer, &loaded->object);
    } else if (set_blocktime) {
        imports_intercept(loaded->importer, "__kmpc_fork_call", before_region);
        imports_intercept(loaded->importer, "GOMP_parallel", before_region);
    }
}
