/* What runtimes.c calls in the file of each runtime. */
#pragma once

#include "shim/base/objects.h"
#include "shim/teams/imports.h"
#include "shim/teams/team.h"

#include <dlfcn.h>
#include <sched.h>

/* A loaded object, and the runtime that its name says it belongs to. */
struct loaded {
    struct importer importer;
    struct object object;
    enum runtime_id runtime;
};

void ctranslate2_attach(const struct loaded *loaded);
void ggml_attach(const struct loaded *loaded);
void ggml_prune(void);
void gnu_openmp_attach(const struct loaded *loaded);
void gnu_openmp_answer_mask(const struct object *library, cpu_set_t *mask, size_t size);
void gnu_openmp_set_waiting(const struct team_decision *decision);
void llvm_openmp_attach(const struct loaded *loaded);
void onnxruntime_attach(const struct loaded *loaded);
void openvino_attach(const struct loaded *loaded);
void pytorch_attach(const struct loaded *loaded);
/* The counts that neither PyTorch nor an OpenMP, which it may come to use, must be lowered to. */
struct unsafe_counts pytorch_unsafe_counts(void);

/* Keeps an object loaded for good, since we hold a pointer into it. */
static inline bool adapter_keep_loaded(const struct object *object) {
    return dlopen(object->path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}
