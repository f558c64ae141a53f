/* XGBoost. A prediction asks OpenMP for the calling thread's count, and uses no more threads than
 * that. So that count is the width for as long as the prediction takes. Training keeps buffers for
 * each thread from one round to the next, and is left alone. */
#include "shim/core/calls.h"
#include "shim/runtimes/openmp.h"

static struct openmp_count openmp;
static struct object library; /* of the process's first copy; its bounds take in its code */

/* Each of the functions takes at most ten integers or pointers, and returns a status. */
typedef int prediction(void *, void *, void *, void *, void *, void *, void *, void *, void *,
                       void *);

static int predict(void *a, void *b, void *c, void *d, void *e, void *f, void *g, void *h, void *i,
                   void *j) {
    prediction *real = (prediction *)imports_wrapped();
    int count = openmp.get();
    if (count <= 1 || openmp.get_level())
        return real(a, b, c, d, e, f, g, h, i, j);
    openmp.set(calls_width(RUNTIME_XGBOOST, count, false));
    calls_enter();
    int status = real(a, b, c, d, e, f, g, h, i, j);
    calls_leave();
    openmp.set(count);
    return status;
}

static void before_predict(struct import_call *call) {
    if (!calls_in_one() && (uintptr_t)call->target - library.low < library.high - library.low)
        call->wrapper = (void *)predict;
}

static import_handler *intercept(const char *name, enum runtime_id caller) {
    static const char *const names[] = {
        "XGBoosterPredict",        "XGBoosterPredictFromDMatrix",  "XGBoosterPredictFromDense",
        "XGBoosterPredictFromCSR", "XGBoosterPredictFromColumnar", NULL};
    return !caller && text_any_glob(names, name) ? before_predict : NULL;
}

static void attach(const struct loaded *own) {
    void *function = objects_symbol(&own->object, "XGBoosterPredict");
    if (function && !openmp.set && openmp_find_count(&openmp, own->importer) &&
        adapter_keep_loaded(&own->object) && objects_find(&library, (uintptr_t)function))
        team_add_levers(RUNTIME_XGBOOST, (struct levers){.width = LEVER_LIVE});
}

const struct adapter xgboost_adapter = {.attach = attach, .intercept = intercept};
