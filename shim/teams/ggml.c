/* ggml, the tensor library of llama.cpp, ollama and whisper.cpp.
 *
 * Before each graph its CPU backend calls ggml_graph_plan(graph, n_threads, pool). A smaller
 * n_threads there is exactly what a smaller -t gives. No struct's layout is relied on. */
#include "plan/base/symbols.h"
#include "shim/teams/adapters.h"

#include <stdatomic.h>

/* The plan is a struct, whose address x86-64 passes as a first argument and aarch64 in x8. */
#if defined(__x86_64__)
enum { PLAN_COUNT = 2, PLAN_POOL = 3 };
#else
enum { PLAN_COUNT = 1, PLAN_POOL = 2 };
#endif
enum { GGML_MAX_THREADS = 512, STATIC_COPY_LIMIT = 8 };
/* ik_llama.cpp's ggml has the same entry points, but kernels of its own that are not known to bear
 * a count which changes. */
#define IK_KERNEL "iqk_mul_mat"

/* A count of 0 means "the default", and one out of range is no count. True if it was lowered. */
static bool fit_argument(uintptr_t *count) {
    int asked = (int)*count;
    if (asked < 1 || asked > GGML_MAX_THREADS)
        return false;
    *count = (uintptr_t)team_fit_step(RUNTIME_GGML, asked);
    return (int)*count < asked;
}

static void before_plan_with_openmp(struct import_call *call) {
    fit_argument(&call->arguments[PLAN_COUNT]);
}

/* Every graph wakes all threads of ggml's own pool, and those that are left out poll for work
 * instead of sleeping. Given no pool, ggml starts just the threads that the graph needs. They would
 * inherit the host's pin, so a pinned pool is kept. */
static void before_plan_with_own_pool(struct import_call *call) {
    if (fit_argument(&call->arguments[PLAN_COUNT]) && !team_is_pinned())
        call->arguments[PLAN_POOL] = 0;
}

/* ggml_backend_blas_set_n_threads(backend, n_threads), which engines call before each graph. The
 * BLAS backend takes over the large products of a prompt. */
static void before_blas_count(struct import_call *call) {
    fit_argument(&call->arguments[1]);
}

/* Where ggml_graph_compute lies, in objects that call ggml_graph_plan directly. */
static struct code_range { _Atomic uintptr_t start, size; } static_copies[STATIC_COPY_LIMIT];

/* The parallel region of ggml_graph_compute asks how many threads it got. Other regions may need
 * all that they asked for, so they are left alone. The count is the third argument of both
 * GOMP_parallel and __kmpc_push_num_threads. */
static void before_openmp_region(struct import_call *call) {
    for (size_t i = 0; i < STATIC_COPY_LIMIT; i++)
        if ((uintptr_t)call->caller - static_copies[i].start < static_copies[i].size)
            fit_argument(&call->arguments[2]);
}

static void add_static_copy(uintptr_t start, uintptr_t size) {
    for (size_t i = 0; i < STATIC_COPY_LIMIT; i++) {
        uintptr_t found = 0;
        if (atomic_compare_exchange_strong(&static_copies[i].start, &found, start) ||
            found == start) {
            static_copies[i].size = size;
            return;
        }
    }
}

void ggml_prune(void) {
    for (size_t i = 0; i < STATIC_COPY_LIMIT; i++)
        if (static_copies[i].size && !objects_identity(static_copies[i].start))
            static_copies[i].start = static_copies[i].size = 0;
}

static bool uses_openmp(struct importer object) {
    return got_slot(object, "GOMP_parallel") || got_slot(object, "__kmpc_fork_call");
}

/* Needs the object's symbol table, so a stripped one runs untouched. */
static void attach_static(struct importer object) {
    if (!got_slot(object, "omp_get_num_threads") || !uses_openmp(object))
        return;
    const char *path = *object.map->l_name ? object.map->l_name : "/proc/self/exe";
    struct symbol compute = symbols_by_name(path, "ggml_graph_compute");
    if (!compute.size || !symbols_by_name(path, "ggml_graph_plan").size ||
        symbols_by_name(path, IK_KERNEL).size)
        return;
    add_static_copy(object.map->l_addr + compute.address, compute.size);
    imports_intercept(object, "GOMP_parallel", before_openmp_region);
    imports_intercept(object, "__kmpc_push_num_threads", before_openmp_region);
}

/* One familiar name is no proof of ggml, nor of the arguments that we expect. */
static bool is_known_ggml(const struct object *object) {
    return objects_symbol(object, "ggml_graph_compute") && !objects_symbol(object, IK_KERNEL) &&
           (objects_symbol(object, "ggml_threadpool_new") ||
            objects_symbol(object, "ggml_graph_compute_with_ctx"));
}

/* False if the object does not call ggml_graph_plan through its GOT. */
static bool attach_caller(struct importer caller) {
    struct object object;
    if (!got_slot(caller, "ggml_graph_plan"))
        return false;
    struct importer cpu = got_definer(caller.scope, "ggml_graph_plan");
    return cpu.map && objects_find(&object, (uintptr_t)cpu.map->l_ld) && is_known_ggml(&object) &&
           imports_intercept(caller, "ggml_graph_plan",
                             uses_openmp(cpu) ? before_plan_with_openmp
                                              : before_plan_with_own_pool);
}

/* An object comes after those that it needs, so most need no look at their GOT or symbol table. */
void ggml_attach(const struct loaded *loaded) {
    static atomic_bool has_ggml, has_openmp;
    if (objects_symbol(&loaded->object, "ggml_backend_blas_set_n_threads"))
        imports_intercept(loaded->importer, "ggml_backend_blas_set_n_threads", before_blas_count);
    if (objects_symbol(&loaded->object, "ggml_graph_plan"))
        has_ggml = true;
    if (runtime_is_openmp(loaded->runtime))
        has_openmp = true;
    bool may_hold_copy = has_openmp && (!loaded->runtime || loaded->runtime == RUNTIME_GGML);
    if (!(has_ggml && attach_caller(loaded->importer)) && may_hold_copy)
        attach_static(loaded->importer);
}
