/* faiss, from Python. Its binding releases the GIL around every function, so each gets a width
 * (nogil.h). faiss asks OpenMP for the count anew in each search, and works with any. */
#include "shim/runtimes/nogil.h"

static struct nogil_runtime searches = {.id = RUNTIME_FAISS};

static void *release_gil(void) {
    return nogil_release(&searches);
}

/* faiss.omp_get_max_threads and faiss.omp_set_num_threads are wrapped like any other function. */
static void give_back(struct import_call *call) {
    (void)call;
    nogil_give_back(RUNTIME_FAISS);
}

/* Where the library is linked into the binding, its own reads of the count cannot be told from the
 * program's, so that build gets no width. */
static void attach(const struct loaded *own) {
    static const struct interception counts[] = {{"omp_get_max_threads", .handler = give_back},
                                                 {"omp_set_num_threads", .handler = give_back}};
    if (searches.openmp.set ||
        !text_glob(runtime_table[RUNTIME_FAISS].width_needs, objects_name(&own->object)))
        return;
    /* This is faiss::Index::reconstruct, which every release has. */
    struct importer library = got_definer(own->importer.scope, "_ZNK5faiss5Index11reconstructElPf");
    if (library.map && library.map != own->importer.map && adapter_keep_loaded(&own->object) &&
        imports_intercept_all(own->importer, counts, COUNT_OF(counts)))
        nogil_attach(&searches, own->importer, library, release_gil);
}

const struct adapter faiss_adapter = {.attach = attach};
