/* CTranslate2, and so faster-whisper. Each replica's thread tells OpenMP its count once, as it
 * starts: intra_threads, or a default. A lower count there is what a lower intra_threads gives. */
#include "shim/teams/adapters.h"

static void before_set_count(struct import_call *call) {
    int asked = (int)call->arguments[0];
    if (asked > 0)
        call->arguments[0] = (uintptr_t)team_fit(RUNTIME_CTRANSLATE2, asked, ALL_COUNTS_SAFE).now;
}

void ctranslate2_attach(const struct loaded *loaded) {
    if (loaded->runtime == RUNTIME_CTRANSLATE2)
        imports_intercept(loaded->importer, "omp_set_num_threads", before_set_count);
}
