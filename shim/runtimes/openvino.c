/* OpenVINO, which computes on oneTBB's workers. Of all tbb::global_control objects the lowest limit
 * on parallelism wins, while arenas keep their size.
 *
 * Other users of oneTBB can read that limit back, and may wait for a task that needs a worker. So
 * it holds only while OpenVINO is the one user. */
#include "shim/base/real.h"
#include "shim/runtimes/adapter.h"

#include <stdatomic.h>

/* tbb::detail::r1::create(d1::global_control &) and destroy, which that class calls. */
#define CREATE "_ZN3tbb6detail2r16createERNS0_2d114global_controlE"
#define DESTROY "_ZN3tbb6detail2r17destroyERNS0_2d114global_controlE"

enum { MAX_ALLOWED_PARALLELISM = 0 };

/* Programs are compiled with this layout, so it holds for as long as those functions' names. */
struct global_control {
    size_t value;
    intptr_t reserved;
    int parameter;
};
typedef void control_function(struct global_control *control);

enum { UNUSED, STARTING, LIMITED, LEFT_ALONE };
static atomic_int state;
static struct global_control control;
static control_function *destroy;

static bool is_bundler(const struct object *object, void *found) {
    enum runtime_id id = runtime_of_file(text_basename(object->path));
    return *(bool *)found |= runtime_table[id].brings_openvino;
}

/* A runtime that brings OpenVINO along uses oneTBB too. It is loaded by now, but is offered to us
 * later, when we would have announced a limit and have to lift it again. */
static bool limit(void *scope) {
    struct object tbb;
    bool is_shared = false;
    objects_walk(is_bundler, &is_shared);
    control_function *create = (control_function *)real_lookup(scope, CREATE, NULL);
    destroy = (control_function *)real_lookup(scope, DESTROY, NULL);
    if (is_shared || !destroy || !objects_find(&tbb, (uintptr_t)create))
        return false;
    struct fitted_count fitted = team_fit(RUNTIME_OPENVINO, 0, NO_AVOIDED_COUNTS);
    if (fitted.count == fitted.unfitted || !adapter_keep_loaded(&tbb))
        return false;
    control = (struct global_control){(size_t)fitted.count, 0, MAX_ALLOWED_PARALLELISM};
    create(&control);
    return true;
}

static void lift(void) {
    destroy(&control);
    team_leave_count(RUNTIME_OPENVINO, 0);
}

/* This sees OpenVINO's own libraries and all others, since any may be another user of oneTBB. */
static void attach(const struct loaded *loaded) {
    if (state == LEFT_ALONE || text_starts(objects_name(&loaded->object), "libtbb") ||
        !adapter_needs(&loaded->object, RUNTIME_TBB))
        return;
    int unused = UNUSED, starting = STARTING;
    if (loaded->runtime != RUNTIME_OPENVINO) {
        if (atomic_exchange(&state, LEFT_ALONE) == LIMITED)
            lift();
    } else if (atomic_compare_exchange_strong(&state, &unused, STARTING) &&
               limit(loaded->importer.scope) &&
               !atomic_compare_exchange_strong(&state, &starting, LIMITED)) {
        lift();
    }
}

const struct adapter openvino_adapter = {.attach = attach, .attach_other = attach};
