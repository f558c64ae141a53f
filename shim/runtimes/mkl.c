/* MKL as a BLAS, as numpy and scipy call it. It takes its count from its OpenMP and waits as that
 * does. Each of its routines gets a width through MKL_Set_Num_Threads_Local, which acts on the
 * calling thread alone and is undone before the routine returns. */
#include "shim/core/calls.h"
#include "shim/runtimes/adapter.h"
#include "shim/runtimes/blas.h"

#define GET_COUNT "MKL_Get_Max_Threads"
#define SET_COUNT "MKL_Set_Num_Threads_Local"

/* The values that MKL_CBWR_Get takes and gives, as in mkl_types.h. */
enum { CBWR_BRANCH = 1, CBWR_BRANCH_OFF = 1 };

/* A program may give this part of MKL a count of its own, which the local count would override. */
enum { BLAS_DOMAIN = 1 };

static struct library {
    int (*get_count)(void), (*set_count)(int), (*get_branch)(int), (*get_domain_count)(int);
    _Atomic uintptr_t low, high; /* of its code */
} libraries[4];

static const struct library *library_of(const void *routine) {
    for (const struct library *it = libraries; it < libraries + COUNT_OF(libraries); it++)
        if ((uintptr_t)routine < it->high && (uintptr_t)routine >= it->low)
            return it;
    return NULL;
}

static uintptr_t call_routine(BLAS_PARAMETERS) {
    blas_routine *routine = (blas_routine *)imports_wrapped();
    const struct library *library = library_of((void *)routine);
    int count = library->get_count();
    if (count <= 1 || library->get_domain_count(BLAS_DOMAIN) != count) {
        team_report_count(RUNTIME_MKL, count);
        return routine(BLAS_ARGUMENTS);
    }
    bool repeatable = library->get_branch(CBWR_BRANCH) > CBWR_BRANCH_OFF;
    int width = calls_width(RUNTIME_MKL, count, repeatable);
    int setting = width < count ? library->set_count(width) : 0;
    calls_enter();
    uintptr_t result = routine(BLAS_ARGUMENTS);
    calls_leave();
    if (width < count)
        library->set_count(setting);
    return result;
}

/* A routine that runs inside another runtime's call has that call's width already. */
static void before_routine(struct import_call *call) {
    if (!calls_in_one() && library_of(call->target))
        call->wrapper = (void *)call_routine;
}

/* Another runtime, or MKL itself, knows best how wide its calls of the BLAS should be. */
static import_handler *intercept(const char *name, enum runtime_id caller) {
    return !caller && blas_is_threaded_routine(name) ? before_routine : NULL;
}

/* Programs link either the single dynamic library or an interface library. Each has all of this. */
static void attach(const struct loaded *own) {
    static atomic_size_t used;
    struct object code;
    void *get = objects_symbol(&own->object, GET_COUNT),
         *set = objects_symbol(&own->object, SET_COUNT),
         *get_branch = objects_symbol(&own->object, "MKL_CBWR_Get"),
         *get_domain = objects_symbol(&own->object, "MKL_Domain_Get_Max_Threads");
    if (!get || !set || !get_branch || !get_domain || !objects_find(&code, (uintptr_t)get) ||
        !adapter_keep_loaded(&own->object))
        return;
    size_t index = used++;
    if (index >= COUNT_OF(libraries))
        return;
    libraries[index].get_count = (int (*)(void))get;
    libraries[index].set_count = (int (*)(int))set;
    libraries[index].get_branch = (int (*)(int))get_branch;
    libraries[index].get_domain_count = (int (*)(int))get_domain;
    libraries[index].low = code.low;
    libraries[index].high = code.high;
    team_add_levers(RUNTIME_MKL, (struct levers){.width = LEVER_LIVE});
}

const struct adapter mkl_adapter = {.attach = attach, .intercept = intercept};
