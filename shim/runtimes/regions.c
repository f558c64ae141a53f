/* The adapter for a library whose parallel regions work with fewer threads than they name. Each
 * region is then a call with a width.
 *
 * A row may name this adapter only if the library's source shows that, and its own manual
 * recommends OMP_THREAD_LIMIT, which has the same effect. Most libraries on OpenMP would skip work
 * or hang. */
#include "shim/core/calls.h"
#include "shim/runtimes/openmp.h"

static struct library {
    enum runtime_id id;
    struct openmp_count openmp;
    const struct link_map *_Atomic map;
} libraries[8];

/* A region's body is a function in the library that begins it. Each thread remembers the bounds of
 * the latest such library, which stays loaded. */
static const struct library *library_of(uintptr_t body) {
    static _Thread_local struct {
        uintptr_t low, high;
        const struct library *library;
    } last;
    struct object object;
    if (body - last.low < last.high - last.low)
        return last.library;
    if (!objects_find(&object, body))
        return NULL;
    for (const struct library *it = libraries; it < libraries + COUNT_OF(libraries); it++)
        if (it->map == object.map)
            return (last = (__typeof__(last)){object.low, object.high, it}).library;
    return NULL;
}

/* This wraps both entry points. GOMP_parallel has one argument after the count, and ignores the
 * second one that GOMP_parallel_sections has. */
static void run_region(void *body, void *data, unsigned count, unsigned next, unsigned last) {
    __typeof__(&run_region) real = (__typeof__(real))imports_wrapped();
    int width = calls_width(library_of((uintptr_t)body)->id, (int)count, false);
    calls_enter();
    real(body, data, (unsigned)width, next, last);
    calls_leave();
}

/* A count of 0 stands for OpenMP's default, which its own adapter has fitted. */
static void before_region(struct import_call *call) {
    const struct library *library = library_of(call->arguments[0]);
    if (library && (int)call->arguments[2] > 1 && !library->openmp.get_level())
        call->wrapper = (void *)run_region;
}

static void attach(const struct loaded *own) {
    static const struct interception regions[] = {
        {"GOMP_parallel", .handler = before_region},
        {"GOMP_parallel_sections", .handler = before_region}};
    static atomic_size_t used;
    struct openmp_count openmp;
    if (!openmp_find_count(&openmp, own->importer) || !adapter_keep_loaded(&own->object))
        return;
    size_t index = used++;
    if (index >= COUNT_OF(libraries) ||
        !imports_intercept_all(own->importer, regions, COUNT_OF(regions)))
        return;
    libraries[index].id = own->runtime;
    libraries[index].openmp = openmp;
    libraries[index].map = own->object.map;
    team_add_levers(own->runtime, (struct levers){.width = LEVER_LIVE});
}

const struct adapter regions_adapter = {.attach = attach};
