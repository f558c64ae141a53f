/* numba, with any of its three threading layers.
 *
 * Lowering NUMBA_NUM_THREADS would make numba.set_num_threads raise an error for a count that works
 * without us. So each parallel loop gets a width instead. numba cuts a loop into as many pieces as
 * its count says, and the layer's parallel_for shares any number of pieces among any number of
 * threads. numba does just that after numba.set_parallel_chunksize.
 *
 * A layer takes the number that parallel_for was given for each thread's count. The program must
 * not see that, so the count that it sets and reads is kept here. */
#include "shim/core/calls.h"
#include "shim/runtimes/adapter.h"
#include "shim/runtimes/python.h"

#include <sys/param.h>

typedef void kernel(char **arguments, size_t *sizes, size_t *steps, void *data);

/* A process launches only one layer. */
static atomic_int launched_count, pool_size;
static _Thread_local int own_count; /* 0 until the thread has one */

static void set_count(int count) {
    own_count = count;
}

static int get_count(void) {
    return own_count ? own_count : launched_count;
}

/* The layer `workqueue` wakes its whole pool for every loop, however narrow, so that pool is fitted
 * too. The other two start their threads as they need them. */
static void before_launch(struct import_call *call) {
    struct object layer;
    int count = launched_count = pool_size = (int)call->arguments[0];
    if (objects_find(&layer, (uintptr_t)call->target) &&
        text_starts(objects_name(&layer), "workqueue"))
        call->arguments[0] =
            (uintptr_t)(pool_size = team_fit(RUNTIME_NUMBA, count, NO_AVOIDED_COUNTS).count);
    team_add_levers(RUNTIME_NUMBA, (struct levers){.width = LEVER_LIVE});
}

struct loop {
    kernel *body;
    void *data;
    int count; /* which every thread in the loop inherits */
};

static void run_piece(char **arguments, size_t *sizes, size_t *steps, void *context) {
    const struct loop *loop = context;
    int outer = own_count;
    own_count = loop->count;
    loop->body(arguments, sizes, steps, loop->data);
    own_count = outer;
}

static void run_loop(kernel *body, char **arguments, size_t *sizes, size_t *steps, void *data,
                     size_t dimensions, size_t arrays, int count) {
    __typeof__(&run_loop) real = (__typeof__(real))imports_wrapped();
    struct loop loop = {body, data, count};
    int most = MIN(count, pool_size);
    int width = most > 1 ? calls_width(RUNTIME_NUMBA, most, false) : most;
    calls_enter();
    real(run_piece, arguments, sizes, steps, &loop, dimensions, arrays, width);
    calls_leave();
}

static void before_loop(struct import_call *call) {
    call->wrapper = (void *)run_loop;
}

/* Returns the addresses in the order of numba.py's FUNCTIONS, or None. */
static void *wrap(void *unused, void *arguments) {
    (void)unused;
    unsigned long launch, loop;
    if (!python_parse(arguments, "kk", &launch, &loop))
        return NULL;
    void *our_launch = imports_wrap((void *)launch, before_launch),
         *our_loop = imports_wrap((void *)loop, before_loop);
    return python_build(our_launch && our_loop ? "kkkk" : "", our_launch, our_loop, set_count,
                        get_count);
}

PYTHON_EMBED(numba_script);

static void attach(const struct loaded *own) {
    static const struct python_function function = {"wrap", wrap, PYTHON_TAKES_TUPLE, NULL};
    python_run(numba_script, own, &function, 1);
}

const struct adapter numba_adapter = {.attach = attach};
