/* PyTorch, which computes on OpenMP and waits as that does.
 *
 * From Python it keeps its count, and each operator gets a width (nogil.h). libtorch_python
 * releases the GIL around every operator. A C++ program has no such moment, so there the default
 * count is lowered at the start instead, and inductor.c protects compiled code from that. */
#include "shim/runtimes/extensions.h"
#include "shim/runtimes/inductor.h"
#include "shim/runtimes/nogil.h"
#include "shim/runtimes/openmp.h"
#include "shim/runtimes/polling.h"

#include <string.h>
#include <unistd.h>

/* at::get_num_threads, at::set_num_threads and at::init_num_threads. */
#define GET_COUNT "_ZN2at15get_num_threadsEv"
#define SET_COUNT "_ZN2at15set_num_threadsEi"
#define INIT_COUNT "_ZN2at16init_num_threadsEv"
/* at::globalContext and at::Context::deterministicAlgorithms. */
#define GET_CONTEXT "_ZN2at13globalContextEv"
#define IS_DETERMINISTIC "_ZNK2at7Context23deterministicAlgorithmsEv"

static void *context;
static bool (*is_deterministic)(const void *context);
static void *(*get_context)(void);
static bool blas_is_repeatable;

static bool is_repeatable(void) {
    context = context ? context : get_context();
    return blas_is_repeatable || is_deterministic(context);
}

static void give_back(struct import_call *call) {
    (void)call;
    nogil_give_back(RUNTIME_PYTORCH);
}

/* The last two are how extensions on PyTorch's stable interface reach its threads. */
static const char *const count_readers[] = {
    GET_COUNT, SET_COUNT, INIT_COUNT, "*torch_get_num_threads", "torch_parallel_for", NULL};
static struct extensions extensions = {RUNTIME_PYTORCH, .readers = count_readers,
                                       .give_back = give_back};

static bool may_narrow(void) {
    return extensions_guard_all(&extensions);
}

static struct nogil_runtime operators = {RUNTIME_PYTORCH, .is_repeatable = is_repeatable,
                                         .may_narrow = may_narrow};

static void *release_gil(void) {
    return nogil_release(&operators);
}

/* pip's wheel has MKL inside it, and conda's build imports it. */
static void *find_in_core(struct importer core, const char *name) {
    void *imported = imports_find(core, name);
    return imported ? imported : objects_symbol(&extensions.core, name);
}

/* torch.set_num_threads gives MKL a count of its own, which OpenMP's then does not change. */
static void find_blas(struct importer core) {
    const char *branch = text_variable(environ, "MKL_CBWR");
    blas_is_repeatable = branch && *branch && !text_same(branch, "off");
    operators.get_blas_count = (int (*)(void))find_in_core(core, "MKL_Get_Max_Threads");
    if (operators.get_blas_count)
        operators.set_blas_count = (int (*)(int))find_in_core(core, "MKL_Set_Num_Threads_Local");
}

/* A thread's first read of PyTorch's count sets its OpenMP count, which must precede any call. */
static void attach_python(const struct loaded *binding) {
    struct importer core = got_definer(binding->importer.scope, GET_COUNT);
    if (!core.map || !objects_find(&extensions.core, (uintptr_t)core.map->l_ld) ||
        !adapter_keep_loaded(&binding->object))
        return;
    operators.prepare_thread = (int (*)(void))objects_symbol(&extensions.core, GET_COUNT);
    get_context = (void *(*)(void))objects_symbol(&extensions.core, GET_CONTEXT);
    is_deterministic = (bool (*)(const void *))objects_symbol(&extensions.core, IS_DETERMINISTIC);
    find_blas(core);
    polling_attach(RUNTIME_PYTORCH);
    /* A build with a thread pool of its own has OpenMP only for its libraries, and does not set it.
     */
    if (get_context && is_deterministic && got_slot(core, "omp_set_num_threads"))
        nogil_attach(&operators, binding->importer, core, release_gil);
}

/* A build that has no BLAS to ask for its default reads the variable itself. */
static const char *fit_default(void) {
    static enum { UNDECIDED, KEEPS, LOWERS } _Atomic choice;
    if (!choice)
        choice = openmp_keeps_default(RUNTIME_PYTORCH) ? KEEPS : LOWERS;
    return choice == KEEPS ? NULL : team_answer_count(RUNTIME_PYTORCH, inductor_avoided_counts());
}

static const char *answer_variable(enum runtime_id id, const struct object *asker,
                                   const char *name) {
    (void)id, (void)asker, (void)name;
    return fit_default();
}

static void attach(const struct loaded *own) {
    if (objects_symbol(&own->object, GET_COUNT))
        fit_default();
    if (text_glob(runtime_table[RUNTIME_PYTORCH].width_needs, objects_name(&own->object)) &&
        !operators.openmp.set)
        attach_python(own);
}

/* An operator may load code and run it before the next call begins. */
static void attach_other(const struct loaded *other) {
    inductor_guard(other);
    if (extensions.last)
        extensions_guard(&extensions, other->importer);
}

static void before_set_count(struct import_call *call) {
    nogil_give_back(RUNTIME_PYTORCH);
    inductor_note_own_count();
    team_report_count(RUNTIME_PYTORCH, (int)call->arguments[0]);
}

static import_handler *intercept(const char *name, enum runtime_id caller) {
    (void)caller;
    return strcmp(name, SET_COUNT) ? NULL : before_set_count;
}

const struct adapter pytorch_adapter = {.attach = attach,
                                        .attach_other = attach_other,
                                        .attaches_urgently = true,
                                        .intercept = intercept,
                                        .answer_variable = answer_variable};
