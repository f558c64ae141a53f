#include "shim/runtimes/polling.h"

#include "shim/base/kernel.h"
#include "shim/runtimes/adapter.h"

#include <sys/param.h>

/* A look at shared memory from Python takes a few microseconds. A thread that did something for
 * this long between two yields has worked, and has begun a new wait. */
#define LONGEST_GAP (NS_PER_MS / 50)
#define LONGEST_NAP (NS_PER_MS / 4)

static enum runtime_id runtime;

/* A nap is a small part of the wait so far, so that it adds little to a short wait. */
static int yield_or_nap(void) {
    static _Thread_local int64_t began, last;
    int64_t now = clock_now();
    began = now - last > LONGEST_GAP ? now : began;
    if (now - began < BARE_SPIN)
        sched_yield();
    else
        kernel_nap(MIN((now - began) / 8, LONGEST_NAP));
    last = clock_now();
    return 0;
}

static void before_yield(struct import_call *call) {
    if (team_pollers_nap(runtime))
        call->wrapper = (void *)yield_or_nap;
}

void polling_attach(enum runtime_id id) {
    struct importer interpreter = got_definer(RTLD_DEFAULT, "PyEval_SaveThread");
    runtime = id;
    if (interpreter.map)
        imports_intercept(interpreter, "sched_yield", before_yield);
}
