/* ggml, the tensor library of llama.cpp, ollama and whisper.cpp.
 *
 * Before each graph its CPU backend calls ggml_graph_plan(graph, n_threads, pool). A smaller
 * n_threads there is exactly what a smaller -t gives. No struct's layout is relied on. */
#include "plan/base/symbols.h"
#include "shim/core/calls.h"
#include "shim/runtimes/adapter.h"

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

/* Lowers an argument that holds a count, and returns whether it did. A count of 0 means ggml's
 * default, which we do not know, and one that is out of range is no count at all. */
static bool fit_argument(uintptr_t *count) {
    int asked = (int)*count;
    if (asked < 1 || asked > GGML_MAX_THREADS)
        return false;
    *count = (uintptr_t)calls_width(RUNTIME_GGML, asked, false);
    /* This shows the sweep which thread is the host, even if we do not see the graph computed. */
    calls_enter();
    calls_leave();
    return (int)*count < asked;
}

static void before_plan_with_openmp(struct import_call *call) {
    fit_argument(&call->arguments[PLAN_COUNT]);
}

/* Every graph wakes all threads of ggml's own pool, and those that are left out poll for work
 * instead of sleeping. Given no pool, ggml starts just the threads that the graph needs. They would
 * inherit the host's pin, so a pinned pool is kept. */
static void before_plan_with_own_pool(struct import_call *call) {
    if (fit_argument(&call->arguments[PLAN_COUNT]) && !team_is_pinned(RUNTIME_GGML))
        call->arguments[PLAN_POOL] = 0;
}

/* ggml_graph_compute(graph, plan) returns a status. While it runs, other threads' graphs leave room
 * for it. */
static int compute(void *graph, void *plan) {
    __typeof__(&compute) real = (__typeof__(real))imports_wrapped();
    calls_enter();
    int status = real(graph, plan);
    calls_leave();
    return status;
}

static void before_compute(struct import_call *call) {
    call->wrapper = (void *)compute;
}

/* ggml_backend_blas_set_n_threads(backend, n_threads), which engines call before each graph. The
 * BLAS backend takes over the large products of a prompt. */
static void before_blas_count(struct import_call *call) {
    fit_argument(&call->arguments[1]);
}

/* Where ggml_graph_compute lies, in objects that call ggml_graph_plan directly. */
static struct code_range { _Atomic uintptr_t start, size; } static_copies[STATIC_COPY_LIMIT];

static bool is_in_static_copy(const void *caller) {
    for (size_t i = 0; i < STATIC_COPY_LIMIT; i++)
        if ((uintptr_t)caller - static_copies[i].start < static_copies[i].size)
            return true;
    return false;
}

static void run_region(void (*body)(void *), void *data, unsigned count, unsigned flags) {
    __typeof__(&run_region) real = (__typeof__(real))imports_wrapped();
    calls_enter();
    real(body, data, count, flags);
    calls_leave();
}

/* The parallel region of ggml_graph_compute asks how many threads it has got, so it can be given
 * fewer. Other regions may need all that they ask for, and are left alone. The count is the third
 * argument of both GOMP_parallel and __kmpc_push_num_threads. */
static void before_push_count(struct import_call *call) {
    if (is_in_static_copy(call->caller))
        fit_argument(&call->arguments[2]);
}

static void before_region(struct import_call *call) {
    before_push_count(call);
    if (is_in_static_copy(call->caller))
        call->wrapper = (void *)run_region;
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

static void prune(void) {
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
    static const struct interception regions[] = {
        {"GOMP_parallel", .handler = before_region},
        {"__kmpc_push_num_threads", .handler = before_push_count}};
    if (imports_intercept_all(object, regions, COUNT_OF(regions))) {
        team_add_levers(RUNTIME_GGML, runtime_table[RUNTIME_GGML].levers);
        add_static_copy(object.map->l_addr + compute.address, compute.size);
    }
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
    if (!cpu.map || !objects_find(&object, (uintptr_t)cpu.map->l_ld) || !is_known_ggml(&object))
        return false;
    const struct interception graphs[] = {
        {"ggml_graph_plan",
         .handler = uses_openmp(cpu) ? before_plan_with_openmp : before_plan_with_own_pool},
        {"ggml_graph_compute", .handler = before_compute}};
    if (!imports_intercept_all(caller, graphs, COUNT_OF(graphs)))
        return false;
    team_add_levers(RUNTIME_GGML, runtime_table[RUNTIME_GGML].levers);
    return true;
}

/* ggml may be in a library of its own, or inside any object that calls it. An object comes after
 * those that it needs, so in a process with neither ggml nor OpenMP there is nothing to search. */
static void attach(const struct loaded *loaded) {
    static atomic_bool has_ggml, has_openmp;
    if (objects_symbol(&loaded->object, "ggml_backend_blas_set_n_threads"))
        imports_intercept(loaded->importer, "ggml_backend_blas_set_n_threads", before_blas_count);
    if (objects_symbol(&loaded->object, "ggml_graph_plan"))
        has_ggml = true;
    if (runtime_table[loaded->runtime].is_openmp)
        has_openmp = true;
    bool may_hold_copy = has_openmp && (!loaded->runtime || loaded->runtime == RUNTIME_GGML);
    if (!(has_ggml && attach_caller(loaded->importer)) && may_hold_copy)
        attach_static(loaded->importer);
}

/* Placement also needs to know which thread calls ggml, so this watches whatever the settings. */
const struct adapter ggml_adapter = {.symbol = "ggml_graph_plan",
                                     .watches_while_off = true,
                                     .attach = attach,
                                     .attach_other = attach,
                                     .prune = prune};
