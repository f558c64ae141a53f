#include "shim/teams/runtimes.h"

#include "shim/teams/team.h"

void runtimes_attach(struct importer opened) {
    ggml_attach(opened);
    pytorch_attach(opened);
    openblas_attach(opened);
    onnxruntime_attach(opened);
}

void runtimes_prune(void) {
    imports_prune();
    ggml_prune();
}

void runtimes_forget(void) {
    team_forget();
    pytorch_forget();
}
