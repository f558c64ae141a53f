/* numba, with any of its three threading layers.
 *
 * Lowering NUMBA_NUM_THREADS would make numba.set_num_threads raise an error for a count that works
 * without us. So each parallel loop gets a width instead. Programs keep a result for each
 * numba.get_thread_id, so a narrowed loop is still divided into a share for each thread of its
 * count. Fewer threads then take those shares in turn, and each share keeps its own id.
 *
 * A layer's own get_num_threads would return the width inside a narrowed loop. The program must not
 * see that, so the count that it sets and reads is kept here. */
#include "shim/core/calls.h"
#include "shim/runtimes/adapter.h"
#include "shim/runtimes/python.h"

#include <string.h>
#include <sys/param.h>

typedef void kernel(char **arrays, size_t *sizes, size_t *steps, void *data);

/* A process may import all three layers, but launches only one. */
static struct layer {
    void *launch;
    int (*get_id)(void);
} layers[3];
static int (*_Atomic get_layers_id)(void);
static atomic_int launched_count, pool_size;

/* The count that this thread reads back, and the share that it is running, counted from 1. Each is
 * 0 while the thread has none. */
static _Thread_local struct own { int count, share; } own;

static void set_count(int count) {
    own.count = count;
}

static int get_count(void) {
    return own.count ? own.count : launched_count;
}

static int get_id(void) {
    return own.share ? own.share - 1 : get_layers_id();
}

/* The layer `workqueue` wakes its whole pool for every loop, however narrow, so that pool is fitted
 * too. The other two start their threads as they need them. */
static void before_launch(struct import_call *call) {
    struct object file;
    int count = (int)call->arguments[0], size = count;
    for (const struct layer *layer = layers; layer < layers + COUNT_OF(layers); layer++)
        if (layer->launch == call->target)
            get_layers_id = layer->get_id;
    if (objects_find(&file, (uintptr_t)call->target) &&
        text_starts(objects_name(&file), "workqueue"))
        size = team_fit(RUNTIME_NUMBA, count, NO_AVOIDED_COUNTS).count;
    call->arguments[0] = (uintptr_t)size;
    launched_count = count;
    pool_size = size;
    team_add_levers(RUNTIME_NUMBA, (struct levers){.width = LEVER_LIVE});
}

/* The arguments of parallel_for. They are those of a numpy ufunc: sizes[0] is the number of pieces,
 * and each array moves on by its step from one piece to the next. */
struct loop {
    kernel *body;
    char **arrays;
    size_t *sizes, *steps;
    void *data;
    size_t inner_sizes, array_count;
    int count;
};

static void run_pieces(char **arrays, size_t *sizes, size_t *steps, void *context) {
    const struct loop *loop = context;
    struct own outer = own;
    own = (struct own){.count = loop->count};
    loop->body(arrays, sizes, steps, loop->data);
    own = outer;
}

static void run_share(const struct loop *loop, size_t share) {
    size_t each = loop->sizes[0] / (size_t)loop->count,
           extra = loop->sizes[0] % (size_t)loop->count;
    size_t first = share * each + MIN(share, extra), sizes[loop->inner_sizes + 1];
    char *arrays[loop->array_count + 1];
    memcpy(sizes, loop->sizes, sizeof sizes);
    sizes[0] = each + (share < extra);
    for (size_t i = 0; i < loop->array_count; i++)
        arrays[i] = loop->arrays[i] ? loop->arrays[i] + first * loop->steps[i] : NULL;
    own = (struct own){loop->count, (int)share + 1};
    if (sizes[0])
        loop->body(arrays, sizes, loop->steps, loop->data);
}

/* We give the layer this kernel and a made-up array that has one byte for each share. The layer
 * divides that array among its threads, and never reads it. The array begins at the address of the
 * `struct loop`, so a pointer's distance from there is the number of a share. */
// NOLINTNEXTLINE(readability-non-const-parameter): this is the prototype of a kernel
static void run_shares(char **arrays, size_t *sizes, size_t *steps, void *loop) {
    struct own outer = own;
    (void)steps;
    for (size_t i = 0; i < sizes[0]; i++)
        run_share(loop, (uintptr_t)arrays[0] - (uintptr_t)loop + i);
    own = outer;
}

static void run_loop(kernel *body, char **arrays, size_t *sizes, size_t *steps, void *data,
                     size_t inner_sizes, size_t array_count, int count) {
    __typeof__(&run_loop) real = (__typeof__(real))imports_wrapped();
    struct loop loop = {body, arrays, sizes, steps, data, inner_sizes, array_count, count};
    int most = MIN(count, pool_size);
    int width = most > 1 ? calls_width(RUNTIME_NUMBA, most, false) : most;
    calls_enter();
    char *first_share = (char *)&loop;
    size_t shares = (size_t)count, step = 1;
    if (width == 1 && count > 1) /* `workqueue` would wake its pool, and wait for it */
        run_shares(&first_share, &shares, &step, &loop);
    else if (width < count)
        real(run_shares, &first_share, &shares, &step, &loop, 0, 1, width);
    else
        real(run_pieces, arrays, sizes, steps, &loop, inner_sizes, array_count, count);
    calls_leave();
}

static void before_loop(struct import_call *call) {
    call->wrapper = (void *)run_loop;
}

/* Returns the addresses in the order of numba.py's FUNCTIONS, or None. */
static void *wrap(void *unused, void *arguments) {
    (void)unused;
    static atomic_size_t used;
    unsigned long launch, loop, id;
    if (!python_parse(arguments, "kkk", &launch, &loop, &id))
        return NULL;
    size_t index = used++;
    void *our_launch = imports_wrap((void *)launch, before_launch),
         *our_loop = imports_wrap((void *)loop, before_loop);
    if (index >= COUNT_OF(layers) || !our_launch || !our_loop)
        return python_build("");
    layers[index] = (struct layer){(void *)launch, (int (*)(void))id};
    return python_build("kkkkk", our_launch, our_loop, set_count, get_count, get_id);
}

PYTHON_EMBED(numba_script);

static void attach(const struct loaded *layer) {
    static const struct python_function function = {"wrap", wrap, PYTHON_TAKES_TUPLE, NULL};
    python_run(numba_script, layer, &function, 1);
}

const struct adapter numba_adapter = {.attach = attach};
