/* Finds the runtimes whose thread count we can set, and attaches to them. Call without the lock:
 * these call the loader. */
#pragma once

#include "shim/teams/imports.h"

/* Looks in the program or an opened library, and those that it needs. Changes dlerror. */
void runtimes_attach(struct importer opened);
/* After a dlclose that unloaded something. */
void runtimes_prune(void);
/* In a forked child. */
void runtimes_forget(void);

/* One for each runtime. `opened` is the program or the opened library. */
void ggml_attach(struct importer opened);
void pytorch_attach(struct importer opened);
void openblas_attach(struct importer opened);
void onnxruntime_attach(struct importer opened);
void ggml_prune(void);
void pytorch_forget(void);
