#include "shim/runtimes/openmp.h"

bool openmp_find_count(struct openmp_count *count, struct importer user) {
    struct object openmp;
    void *function = imports_find(user, "omp_get_max_threads");
    function = function ? function : imports_find(user, "GOMP_parallel");
    if (!objects_find(&openmp, (uintptr_t)function) || !adapter_keep_loaded(&openmp))
        return false;
    *count = (struct openmp_count){(int (*)(void))objects_symbol(&openmp, "omp_get_max_threads"),
                                   (void (*)(int))objects_symbol(&openmp, "omp_set_num_threads"),
                                   (int (*)(void))objects_symbol(&openmp, "omp_get_level")};
    return count->get && count->set && count->get_level;
}

static bool has_width_on_openmp(const struct object *object, void *found) {
    const struct runtime *runtime = &runtime_table[runtime_of_file(text_basename(object->path))];
    return *(bool *)found |= runtime->keeps_openmp_default &&
                             text_glob(runtime->keeps_openmp_default, text_basename(object->path));
}

/* A runtime that narrows each of its calls needs no lower default, and does better without one: it
 * can follow a quota upwards, and code that it has compiled gets the count that it was compiled
 * for. Its libraries are in the loader's list before OpenMP's constructor runs. */
bool openmp_keeps_default(enum runtime_id id) {
    bool found = false;
    if (team_keeps_count(id))
        return true;
    objects_walk(has_width_on_openmp, &found);
    if (found)
        team_leave_count(id, 0);
    return found;
}

bool openmp_may_set_waiting(enum runtime_id id) {
    bool keeps = team_keeps_waiting(id);
    if (keeps)
        team_leave_waiting(id, "its waiting was set by hand");
    return !keeps;
}
