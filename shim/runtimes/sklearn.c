/* scikit-learn. Before it computes, it asks OpenMP for the count, always through one small module.
 * It plans its work for that answer, and names it in each of its parallel regions. So we answer
 * with the width.
 *
 * That is done only for searches of neighbours and for predictions of boosted trees. Fitting may
 * take hours, and stores its answer in the model. */
#include "shim/core/calls.h"
#include "shim/runtimes/adapter.h"
#include "shim/runtimes/python.h"

#include <string.h>

/* A whole environment may be named sklearn too, and its libraries lie in a folder lib below that.
 */
static bool is_in_package(const struct object *object) {
    const char *inside = NULL;
    for (const char *at = object->path; (at = strstr(at, "/sklearn/")); at++)
        inside = at;
    return inside && !strstr(inside, "/lib/") && !strstr(inside, "/lib64/");
}

static int get_width(void) {
    int count = ((int (*)(void))imports_wrapped())();
    return count > 1 ? calls_width(RUNTIME_SKLEARN, count, false) : count;
}

static void before_get_count(struct import_call *call) {
    if (python_is_running("sklearn.metrics._pairwise_distances_reduction._dispatcher", "compute") ||
        python_is_running("sklearn.ensemble._hist_gradient_boosting.gradient_boosting",
                          "_raw_predict"))
        call->wrapper = (void *)get_width;
}

/* A region counts as a call in flight, so that other threads leave room for it. */
static void run_region(void *function, void *data, unsigned count, unsigned flags) {
    __typeof__(&run_region) real = (__typeof__(real))imports_wrapped();
    calls_enter();
    real(function, data, count, flags);
    calls_leave();
}

static void before_region(struct import_call *call) {
    call->wrapper = (void *)run_region;
}

static void attach(const struct loaded *own) {
    if (is_in_package(&own->object) && python_can_see_frames() &&
        imports_intercept(own->importer, "omp_get_max_threads", before_get_count))
        team_add_levers(RUNTIME_SKLEARN, (struct levers){.width = LEVER_LIVE});
}

static void attach_other(const struct loaded *other) {
    if (is_in_package(&other->object))
        imports_intercept(other->importer, "GOMP_parallel", before_region);
}

const struct adapter sklearn_adapter = {.attach = attach, .attach_other = attach_other};
