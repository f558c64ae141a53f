/* Finds the runtimes whose thread count we can set, and attaches to them. Call without the lock:
 * these call the loader. */
#pragma once

#include "shim/teams/imports.h"

/* Looks in the program and the libraries that it is linked to. */
void runtimes_attach_linked(void);
/* Looks in a library that the program has opened, and those that it needs. Changes dlerror. */
void runtimes_attach_opened(void *handle);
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
