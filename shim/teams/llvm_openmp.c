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
static struct object library; /* its bounds take in its code */
static pid_t attached_in;
static void **environ_slot;
static int (*get_blocktime)(void), (*get_level)(void);
static void (*_Atomic set_blocktime)(int);

static void before_region(struct import_call *call) {
    static const int times[IDLING_COUNT] = {
        [IDLE_SPINS] = DEFAULT_MILLISECONDS, [IDLE_SPINS_BRIEFLY] = 1};
    static _Thread_local int last = DEFAULT_MILLISECONDS;
    int wanted = times[team_idling()];
    if ((wanted == DEFAULT_MILLISECONDS && last == wanted) ||
        (uintptr_t)call->target - library.low >= library.high - library.low)
        return;
    /* A time that the program has set stays, unless it is the default, which a forked child has
     * again. One that is set inside a region would end with it. */
    int found = get_blocktime();
    last = found == DEFAULT_MILLISECONDS ? found : last;
    if (found != wanted && found == last && !get_level() &&
        !team_keeps_waiting(RUNTIME_LLVM_OPENMP))
        set_blocktime(last = wanted);
}

/* The strings are copied too, since the runtime may look again when the program has freed one. */
static char **add_count(const char *count, size_t *size) {
    size_t entries = 0, bytes = 32;
    for (; environ && environ[entries]; entries++)
        bytes += strlen(environ[entries]) + 1;
    *size = (entries + 2) * sizeof(char *) + bytes;
    char **copy = mem_alloc(*size), *at = (char *)copy + *size - bytes;
    for (size_t i = 0; copy && i <= entries; i++) {
        struct text text = text_in(at, (size_t)((char *)copy + *size - at));
        text_add(&text, i < entries ? "%s" : "OMP_NUM_THREADS=%s",
                 i < entries ? environ[i] : count);
        copy[i] = at;
        at += text.length + 1;
    }
    return copy;
}

/* The runtime holds a lock of its own while it starts. One that had started before we saw it must
 * have the same count in a child. */
static void before_sysconf(struct import_call *call) {
    static char **own;
    static size_t size;
    static bool saw_start;
    int name = (int)call->arguments[0];
    if (name != _SC_NPROCESSORS_CONF && name != _SC_NPROCESSORS_ONLN)
        return;
    saw_start |= getpid() == attached_in;
    const char *count =
        saw_start ? team_answer_count(RUNTIME_LLVM_OPENMP, pytorch_unsafe_counts()) : NULL;
    mem_free(own, size);
    own = count ? add_count(count, &size) : NULL;
    got_write(environ_slot, own ? &own : &environ);
}

static void attach_runtime(struct importer importer, const struct object *found) {
    void (*set)(int) = (void (*)(int))objects_symbol(found, "kmp_set_blocktime");
    get_blocktime = (int (*)(void))objects_symbol(found, "kmp_get_blocktime");
    get_level = (int (*)(void))objects_symbol(found, "omp_get_level");
    if (!set || !get_blocktime || !get_level || !adapter_keep_loaded(found) ||
        !objects_find(&library, (uintptr_t)set))
        return;
    attached_in = getpid();
    environ_slot = got_slot(importer, "environ");
    if (environ_slot)
        imports_intercept(importer, "sysconf", before_sysconf);
    if (!team_keeps_waiting(RUNTIME_LLVM_OPENMP)) {
        set_blocktime = set;
        team_choose_waiting(RUNTIME_LLVM_OPENMP, true);
    }
}

void llvm_openmp_attach(const struct loaded *loaded) {
    if (loaded->runtime == RUNTIME_LLVM_OPENMP) {
        if (!attached_in)
            attach_runtime(loaded->importer, &loaded->object);
    } else if (set_blocktime) {
        imports_intercept(loaded->importer, "__kmpc_fork_call", before_region);
        imports_intercept(loaded->importer, "GOMP_parallel", before_region);
    }
}
