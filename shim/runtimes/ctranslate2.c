/* CTranslate2, and so faster-whisper. Each replica of a model has a thread, which tells OpenMP its
 * count once, as it starts. That is the option intra_threads or a default, so a lower count there
 * is exactly what a lower intra_threads would give. */
#include "shim/runtimes/adapter.h"

static void before_set_count(struct import_call *call) {
    int asked = (int)call->arguments[0];
    if (asked > 0)
        call->arguments[0] =
            (uintptr_t)team_fit(RUNTIME_CTRANSLATE2, asked, NO_AVOIDED_COUNTS).count;
}

static void attach(const struct loaded *own) {
    imports_intercept(own->importer, "omp_set_num_threads", before_set_count);
}

const struct adapter ctranslate2_adapter = {.attach = attach};
