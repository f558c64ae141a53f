/* OpenBLAS, and so numpy and scipy. A process may have several copies.
 *
 * The usual build has a pool of its own, and one count for the whole process, which a routine reads
 * as it begins. The pool keeps its size, and the count is set to the width before each routine. The
 * program's own count is kept here, and its calls of the getter and the setters are wrapped so that
 * it sees only that.
 *
 * We store to the exported variable, which is all that the setter does for a count that fits the
 * pool, except that the setter also restarts a pool which fork has ended. If it did that while
 * another thread was forking, the child would wait for ever for workers that it does not have.
 *
 * Another build computes on OpenMP, and follows the calling thread's OpenMP count. It gets no width
 * of its own. */
#include "shim/base/kernel.h"
#include "shim/core/calls.h"
#include "shim/runtimes/blas.h"
#include "shim/runtimes/nogil.h"

#include <pthread.h>
#include <string.h>
#include <sys/param.h>

#define COUNT_WORD "blas_cpu_number"

enum { COPY_LIMIT = 8 };
enum { ON_OWN_POOL = 1, ON_OPENMP = 2 }; /* what openblas_get_parallel answers */

static struct copy {
    atomic_int *word;   /* the library's count */
    atomic_int count;   /* the program's */
    atomic_int applied; /* what we last left in the library */
    atomic_int in_flight;
    atomic_bool lock;
} copies[COPY_LIMIT];

/* Where the routines of each copy lie. Debian has a libblas and a liblapack in front of it. */
static struct code {
    struct copy *copy;
    _Atomic uintptr_t low, high;
} codes[3 * COPY_LIMIT];

static struct copy *copy_of(const void *function) {
    for (const struct code *code = codes; code < codes + COUNT_OF(codes); code++)
        if ((uintptr_t)function < code->high && (uintptr_t)function >= code->low)
            return code->copy;
    return NULL;
}

/* Finds one of its functions, under the prefix and suffix that this build has given them. */
static void *find_function(const struct object *library, const char *base) {
    void *function = NULL;
    for (int form = 0; form < 4 && !function; form++) {
        char name[64];
        struct text text = TEXT(name);
        text_add(&text, "%sopenblas_%s%s", form / 2 ? "scipy_" : "", base, form % 2 ? "64_" : "");
        function = objects_symbol(library, name);
    }
    return function;
}

static int find_threading(const struct object *library) {
    int (*get_parallel)(void) = (int (*)(void))find_function(library, "get_parallel");
    int threading = get_parallel && find_function(library, "get_num_threads") ? get_parallel() : 0;
    return threading == ON_OWN_POOL && !objects_symbol(library, COUNT_WORD) ? 0 : threading;
}

/* The lock is only ever tried. Whoever holds it is about to set a width that is just as good. A
 * count that we did not put there is the program's, set by a way that we do not wrap. */
static void apply(struct copy *copy, int width) {
    if ((width == copy->applied && width == *copy->word) || atomic_exchange(&copy->lock, true))
        return;
    int found = *copy->word;
    if (found != copy->applied)
        copy->count = found;
    copy->applied = MIN(width, copy->count);
    *copy->word = copy->applied;
    copy->lock = false;
}

/* Routines that we do not wrap get the lasting limit, so that is what we leave behind. */
static void apply_lasting_limit(struct copy *copy) {
    apply(copy, calls_lasting_width(RUNTIME_OPENBLAS, copy->count));
}

static uintptr_t call_routine(BLAS_PARAMETERS) {
    blas_routine *routine = (blas_routine *)imports_wrapped();
    struct copy *copy = copy_of((void *)routine);
    int count = copy->count;
    if (count == 1)
        return routine(BLAS_ARGUMENTS);
    int width = calls_width(RUNTIME_OPENBLAS, count, false);
    calls_enter();
    copy->in_flight++;
    apply(copy, width);
    uintptr_t result = routine(BLAS_ARGUMENTS);
    if (!--copy->in_flight)
        apply_lasting_limit(copy);
    calls_leave();
    return result;
}

static int get_count(void) {
    struct copy *copy = copy_of(imports_wrapped());
    return copy->count;
}

/* This serves every setter, whether it takes a number or Fortran's pointer to one. The one that is
 * called "local" is not, and returns the count that it replaces. */
static int set_count(uintptr_t argument) {
    int (*setter)(uintptr_t) = (int (*)(uintptr_t))imports_wrapped();
    struct copy *copy = copy_of((void *)setter);
    for (int naps = 0; atomic_exchange(&copy->lock, true) && naps < 1000; naps++)
        kernel_nap(NS_PER_MS / 10);
    int before = copy->count;
    setter(argument);
    copy->count = copy->applied = *copy->word;
    copy->lock = false;
    team_report_count(RUNTIME_OPENBLAS, copy->count);
    apply_lasting_limit(copy);
    return before;
}

static void before_routine(struct import_call *call) {
    call->wrapper = copy_of(call->target) ? (void *)call_routine : call->wrapper;
}

static void before_getter(struct import_call *call) {
    call->wrapper = copy_of(call->target) ? (void *)get_count : call->wrapper;
}

static void before_setter(struct import_call *call) {
    call->wrapper = copy_of(call->target) ? (void *)set_count : call->wrapper;
}

/* These functions tell the workers from the caller by the count, so that has to be the program's.
 */
static void before_affinity(struct import_call *call) {
    struct copy *copy = copy_of(call->target);
    team_drop_width(RUNTIME_OPENBLAS);
    if (copy)
        apply_lasting_limit(copy);
}

static import_handler *intercept(const char *name, enum runtime_id caller) {
    const char *function = text_starts(name, "scipy_") ? name + strlen("scipy_") : name;
    if (text_starts(function, "openblas_get_num_threads"))
        return before_getter;
    if (text_starts(function, "openblas_set_num_threads") ||
        text_starts(function, "goto_set_num_threads"))
        return before_setter;
    if (text_starts(function, "openblas_setaffinity") ||
        text_starts(function, "openblas_getaffinity"))
        return before_affinity;
    return caller != RUNTIME_OPENBLAS && blas_is_threaded_routine(name) ? before_routine : NULL;
}

static void add_code(struct copy *copy, const struct object *object, const void *function) {
    static atomic_size_t used;
    struct object code;
    if (!objects_find(&code, (uintptr_t)function) || !adapter_keep_loaded(object))
        return;
    size_t index = used++;
    if (index >= COUNT_OF(codes))
        return;
    codes[index].copy = copy;
    codes[index].low = code.low;
    codes[index].high = code.high;
}

static void forget_calls(void) {
    for (struct copy *copy = copies; copy < copies + COPY_LIMIT; copy++) {
        copy->in_flight = 0;
        copy->lock = false;
    }
}

static void attach_pool(const struct loaded *own) {
    static atomic_size_t used;
    size_t index = used++;
    if (index >= COPY_LIMIT)
        return;
    struct copy *copy = &copies[index];
    int (*get)(void) = (int (*)(void))find_function(&own->object, "get_num_threads");
    copy->word = objects_symbol(&own->object, COUNT_WORD);
    copy->count = copy->applied = get();
    /* Another copy that was loaded for all to use may have lent this one its variable. */
    if (*copy->word != copy->count || (!index && pthread_atfork(NULL, NULL, forget_calls)))
        return;
    add_code(copy, &own->object, (void *)get);
    if (copy_of((void *)get) != copy)
        return;
    team_report_count(RUNTIME_OPENBLAS, copy->count);
    team_add_levers(RUNTIME_OPENBLAS, (struct levers){.width = LEVER_LIVE});
    apply_lasting_limit(copy);
}

/* A library that only has the routines, and needs another for the pool. */
static void attach_front(const struct loaded *own) {
    struct copy *copy = copy_of(imports_find(own->importer, "blas_memory_alloc"));
    void *routine = objects_symbol(&own->object, "dgemm_");
    routine = routine ? routine : objects_symbol(&own->object, "dgetrf_");
    if (copy && routine)
        add_code(copy, &own->object, routine);
}

/* When the build on OpenMP sees a new count, it frees buffers that another thread's routine may be
 * using, and old releases then stay at one thread for good. So it must not see the width of a call
 * that is made of it. It is told the program's count, or else that it is inside a parallel region,
 * where it computes on one thread and changes nothing. */
static int (*_Atomic get_openmp_count)(void);

static int own_openmp_count(void) {
    return nogil_own_count(((int (*)(void))imports_wrapped())());
}

static int yes(void) {
    return 1;
}

static void before_openmp_count(struct import_call *call) {
    call->wrapper = (void *)own_openmp_count;
}

static void before_in_parallel(struct import_call *call) {
    if (nogil_own_count(1) > 1)
        call->wrapper = (void *)yes;
}

static void before_region(struct import_call *call) {
    int count = get_openmp_count(), own_count = nogil_own_count(count);
    if (!(unsigned)call->arguments[2] && own_count != count)
        call->arguments[2] = (uintptr_t)own_count;
}

static void attach_on_openmp(const struct loaded *own) {
    static const struct interception counts[] = {
        {"omp_get_max_threads", .handler = before_openmp_count},
        {"omp_in_parallel", .handler = before_in_parallel},
        {"GOMP_parallel", .handler = before_region}};
    void *get = imports_find(own->importer, "omp_get_max_threads");
    get_openmp_count = get ? (int (*)(void))get : get_openmp_count;
    if (get && imports_intercept_all(own->importer, counts, COUNT_OF(counts)))
        return;
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
        if (runtime_table[id].on_openmp && runtime_table[id].levers.count != LEVER_LIVE)
            team_drop_width(id);
}

static void attach(const struct loaded *own) {
    int threading = find_threading(&own->object);
    if (threading == ON_OWN_POOL)
        attach_pool(own);
    else if (threading == ON_OPENMP)
        attach_on_openmp(own);
    else
        attach_front(own);
}

/* Only a build that will have no width gets a lower default. */
static const char *answer_count(const struct object *asker) {
    if (find_threading(asker) != ON_OWN_POOL)
        return team_answer_count(RUNTIME_OPENBLAS, NO_AVOIDED_COUNTS);
    if (!team_keeps_count(RUNTIME_OPENBLAS))
        team_leave_count(RUNTIME_OPENBLAS, 0);
    team_add_levers(RUNTIME_OPENBLAS, (struct levers){.width = LEVER_LIVE});
    return NULL;
}

/* An idle worker spins for 2 to the power of the timeout, in cycles, and 4 is the least that is
 * taken. The right waiting depends on the count, which OpenBLAS asks for later. */
static const char *answer_variable(enum runtime_id id, const struct object *asker,
                                   const char *name) {
    static const char *const timeouts[IDLING_COUNT] = {
        [IDLE_SPINS_BRIEFLY] = "19", [IDLE_SPINS_BARELY] = "15", [IDLE_SLEEPS] = "4"};
    const char *count = answer_count(asker);
    if (!strcmp(name, runtime_table[id].variables[0]))
        return count;
    if (!team_keeps_waiting(id))
        return timeouts[team_fix_waiting(id)];
    team_leave_waiting(id, "its waiting was set by hand");
    return NULL;
}

const struct adapter openblas_adapter = {
    .attach = attach, .intercept = intercept, .answer_variable = answer_variable};
