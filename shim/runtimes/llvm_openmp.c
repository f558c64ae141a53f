/* LLVM's OpenMP, and Intel's, which it comes from.
 *
 * The count. As it starts, and again in a forked child, it counts the CPUs and then copies
 * `environ`, without getenv. So between those two steps it is given an environment of its own,
 * which has OMP_NUM_THREADS. A narrower mask would not do, since it would bind its workers to that
 * mask.
 *
 * Waiting. kmp_set_blocktime says how long the calling thread's workers spin, in whole
 * milliseconds. So it is called on that thread, just before a parallel region. */
#include "plan/base/mem.h"
#include "shim/base/kernel.h"
#include "shim/runtimes/inductor.h"
#include "shim/runtimes/openmp.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { DEFAULT_MILLISECONDS = 200 };

/* These are of the first copy. The runtime itself refuses to run beside a second. */
static struct object library; /* its bounds take in its code */
static pid_t attached_in;
static void **environ_slot;
static int (*get_blocktime)(void), (*get_level)(void);
static void (*_Atomic set_blocktime)(int);
static atomic_int lowered_default; /* 0 unless it has been lowered */

static bool is_in_first_copy(const void *function) {
    return (uintptr_t)function - library.low < library.high - library.low;
}

static void before_region(struct import_call *call) {
    static const int times[IDLING_COUNT] = {
        [IDLE_SPINS] = DEFAULT_MILLISECONDS, [IDLE_SPINS_BRIEFLY] = 1, [IDLE_SPINS_BARELY] = 1};
    static _Thread_local int last = DEFAULT_MILLISECONDS;
    int wanted = times[team_idling(RUNTIME_LLVM_OPENMP)];
    if ((wanted == DEFAULT_MILLISECONDS && last == wanted) || !is_in_first_copy(call->target))
        return;
    /* A time that the program has set stays, unless it is the default, which a forked child has
     * again. A time that is set inside a region would end with that region. */
    int found = get_blocktime();
    last = found == DEFAULT_MILLISECONDS ? found : last;
    if (found != wanted && found == last && !get_level() &&
        !team_keeps_waiting(RUNTIME_LLVM_OPENMP))
        set_blocktime(last = wanted);
}

/* Programs divide their work by omp_get_num_procs, and expect a thread for each part. The runtime
 * may start inside this very call, so the default is looked at afterwards. */
static int count_processors(void) {
    int count = ((int (*)(void))imports_wrapped())(), lowered = lowered_default;
    return lowered ? MIN(count, lowered) : count;
}

static void before_count_processors(struct import_call *call) {
    if (is_in_first_copy(call->target))
        call->wrapper = (void *)count_processors;
}

/* Here too the runtime may start inside the call, and then reports its default. */
static void set_count(int count) {
    ((void (*)(int))imports_wrapped())(count);
    team_report_count(RUNTIME_LLVM_OPENMP, count);
}

static void before_set_count(struct import_call *call) {
    call->wrapper = (void *)set_count;
}

static import_handler *intercept(const char *name, enum runtime_id caller) {
    (void)caller;
    if (!strcmp(name, "__kmpc_fork_call") || !strcmp(name, "GOMP_parallel"))
        return set_blocktime ? before_region : NULL;
    if (!strcmp(name, "omp_get_num_procs") || !strcmp(name, "omp_get_num_procs_"))
        return before_count_processors;
    return strcmp(name, "omp_set_num_threads") ? NULL : before_set_count;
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

/* The runtime holds a lock of its own while it starts, so only one thread comes here. A forked
 * child starts it again, and must get the count that its parent had. */
static void before_sysconf(struct import_call *call) {
    static char **own;
    static size_t size;
    static bool has_decided, may_lower;
    int name = (int)call->arguments[0];
    if (name != _SC_NPROCESSORS_CONF && name != _SC_NPROCESSORS_ONLN)
        return;
    if (!has_decided)
        may_lower = kernel_pid() == attached_in && !openmp_keeps_default(RUNTIME_LLVM_OPENMP);
    has_decided = true;
    const char *count =
        may_lower ? team_answer_count(RUNTIME_LLVM_OPENMP, inductor_avoided_counts()) : NULL;
    mem_free(own, size);
    own = count ? add_count(count, &size) : NULL;
    lowered_default = own ? (int)text_number(count) : 0;
    got_write(environ_slot, own ? &own : &environ);
}

static void attach(const struct loaded *own) {
    void (*set)(int) = (void (*)(int))objects_symbol(&own->object, "kmp_set_blocktime");
    if (attached_in)
        return;
    get_blocktime = (int (*)(void))objects_symbol(&own->object, "kmp_get_blocktime");
    get_level = (int (*)(void))objects_symbol(&own->object, "omp_get_level");
    if (!set || !get_blocktime || !get_level || !adapter_keep_loaded(&own->object) ||
        !objects_find(&library, (uintptr_t)set))
        return;
    attached_in = kernel_pid();
    environ_slot = got_slot(own->importer, "environ");
    if (environ_slot)
        imports_intercept(own->importer, "sysconf", before_sysconf);
    if (openmp_may_set_waiting(RUNTIME_LLVM_OPENMP)) {
        set_blocktime = set;
        team_add_levers(RUNTIME_LLVM_OPENMP, (struct levers){.wait = LEVER_LIVE});
    }
}

const struct adapter llvm_openmp_adapter = {
    .watches_while_off = true, .attach = attach, .intercept = intercept};
