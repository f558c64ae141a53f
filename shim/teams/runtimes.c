#include "shim/teams/runtimes.h"

#include "shim/teams/adapters.h"

#include <string.h>

static enum runtime_id find_runtime(struct object *object, const void *address) {
    return objects_find(object, (uintptr_t)address) ? runtime_of_file(objects_name(object))
                                                    : RUNTIME_NONE;
}

/* Each sees every object, since a runtime may be linked into another library, or be called by one.
 */
void runtimes_attach(struct importer importer) {
    struct loaded loaded = {.importer = importer};
    loaded.runtime = find_runtime(&loaded.object, importer.map->l_ld);
    if (!loaded.object.map)
        return;
    ctranslate2_attach(&loaded);
    ggml_attach(&loaded);
    gnu_openmp_attach(&loaded);
    llvm_openmp_attach(&loaded);
    onnxruntime_attach(&loaded);
    openvino_attach(&loaded);
    pytorch_attach(&loaded);
}

void runtimes_attach_urgently(struct importer importer) {
    struct loaded loaded = {.importer = importer};
    if (objects_find(&loaded.object, (uintptr_t)importer.map->l_ld))
        pytorch_attach(&loaded);
}

void runtimes_prune(void) {
    imports_prune();
    ggml_prune();
}

void runtimes_set_levers(const struct team_decision *decision) {
    team_follow(decision);
    gnu_openmp_set_waiting(decision);
}

static bool is_named(const char *variable, const char *name) {
    return variable && !strcmp(variable, name);
}

bool runtimes_ask_for(const char *name) {
    for (const struct runtime *row = runtime_table; row < runtime_table + RUNTIME_COUNT; row++)
        if (row->takes_answers &&
            (is_named(row->variables[0], name) || is_named(row->wait_variables[0], name)))
            return true;
    return false;
}

const char *runtimes_answer_variable(const char *name, const void *caller) {
    struct object object;
    enum runtime_id id = find_runtime(&object, caller);
    const struct runtime *row = &runtime_table[id];
    if (!row->takes_answers)
        return NULL;
    if (is_named(row->variables[0], name))
        return team_answer_count(id,
                                 id == RUNTIME_PYTORCH ? pytorch_unsafe_counts() : ALL_COUNTS_SAFE);
    if (!is_named(row->wait_variables[0], name) || team_keeps_waiting(id))
        return NULL;
    /* Waiting depends on the count, which OpenBLAS asks for later. */
    team_answer_count(id, ALL_COUNTS_SAFE);
    enum team_wait wait = team_choose_waiting(id, false);
    return wait == TEAM_NEVER_SPINS ? row->no_spin : wait ? row->brief_spin : NULL;
}

void runtimes_answer_mask(void *mask, size_t size, const void *caller) {
    struct object object;
    if (find_runtime(&object, caller) == RUNTIME_GNU_OPENMP)
        gnu_openmp_answer_mask(&object, mask, size);
}
