/* The hard part is that a call can call back into Python, as a backward pass does for its hooks.
 * The callback must see the program's count. The call must then go on at the width that it began
 * with, because it has sized its buffers for that.
 *
 * pybind11 ends a callback with PyEval_SaveThread, the very function with which a call begins. So
 * the two cannot be told apart by counting. Instead, whenever the GIL is released while a call is
 * open, the thread gets that call's width. The call is closed when the GIL is taken back in the
 * stack frame in which it was first released. Calls that a callback makes lie much deeper. */
#include "shim/runtimes/nogil.h"

#include "shim/base/real.h"
#include "shim/core/calls.h"

/* More than the frames of two small guard objects can differ by, and far less than the frames of
 * Python's interpreter take. */
enum { SAME_FRAME = 256 };
/* A callback ends in the very function that began it. It may release the GIL close by, as it does
 * to free a tensor, and that must not be taken for its end. */
enum { SAME_CALLBACK_FRAME = 48 };
enum { GIL_WAS_RELEASED = 1 }; /* PyGILState_UNLOCKED */

#define FRAME ((uintptr_t)__builtin_frame_address(0))

static struct {
    void *(*save_thread)(void);
    void (*restore_thread)(void *token), (*acquire_thread)(void *token);
    void (*release_thread)(void *token);
    int (*ensure)(void);
    void (*release_state)(int token);
} python;

static _Thread_local struct call {
    uintptr_t frame; /* in which it was opened; 0 while none is open */
    /* NULL for a call of one thread, and for a callback from code whose start we have not seen.
     * Nothing is narrowed inside those. */
    const struct nogil_runtime *runtime;
    bool is_callback; /* it is the second of those, and so ends when the GIL is released */
    int width;        /* 0 if the call is not to be narrowed */
    /* While the thread is narrowed, what to give it back. Otherwise `count` is 0. */
    int count, blas_setting;
    bool has_blas_setting;
} call;

static void narrow(int count) {
    const struct nogil_runtime *runtime = call.runtime;
    call.count = count;
    runtime->openmp.set(call.width);
    call.has_blas_setting = runtime->set_blas_count && runtime->get_blas_count() > call.width;
    if (call.has_blas_setting)
        call.blas_setting = runtime->set_blas_count(call.width);
}

static inline void widen(void) {
    if (!call.count)
        return;
    call.runtime->openmp.set(call.count);
    if (call.has_blas_setting)
        call.runtime->set_blas_count(call.blas_setting);
    call.count = 0;
}

/* Stacks grow downwards on both of our processors. */
static bool is_opening_frame(uintptr_t frame) {
    return frame + (call.is_callback ? SAME_CALLBACK_FRAME : SAME_FRAME) >= call.frame;
}

static void open_call(const struct nogil_runtime *runtime, uintptr_t frame) {
    static _Thread_local bool is_prepared;
    if (!is_prepared && runtime->prepare_thread)
        is_prepared = runtime->prepare_thread();
    int count = runtime->openmp.get();
    if (count <= 1) {
        team_report_count(runtime->id, count);
        call = (struct call){.frame = frame};
        return;
    }
    int width = calls_width(runtime->id, count, runtime->is_repeatable && runtime->is_repeatable());
    calls_enter();
    call = (struct call){frame, .runtime = runtime};
    if (width < count && (!runtime->may_narrow || runtime->may_narrow())) {
        call.width = width;
        narrow(count);
    }
}

/* The GIL has been released while a call is open. A callback may have changed the count. */
static void resume(uintptr_t frame) {
    if (call.is_callback && is_opening_frame(frame))
        call.frame = 0;
    if (!call.width || call.count)
        return;
    int count = call.runtime->openmp.get();
    if (count > call.width)
        narrow(count);
}

/* The GIL has been taken for a callback. */
static void suspend(uintptr_t frame) {
    widen();
    if (!call.frame)
        call = (struct call){frame, .is_callback = true};
}

void *nogil_release(const struct nogil_runtime *runtime) {
    void *token = python.save_thread();
    if (call.frame)
        resume(FRAME);
    else if (runtime)
        open_call(runtime, FRAME);
    return token;
}

static void *save_thread(void) {
    return nogil_release(NULL);
}

/* A thread that waits for the GIL is about to compute again, so it still counts as in flight. */
static void restore_thread(void *token) {
    widen();
    python.restore_thread(token);
    if (!call.frame || !is_opening_frame(FRAME))
        return;
    if (call.runtime)
        calls_leave();
    call.frame = 0;
    call.width = 0;
}

static void acquire_thread(void *token) {
    suspend(FRAME);
    python.acquire_thread(token);
}

static void release_thread(void *token) {
    python.release_thread(token);
    if (call.frame)
        resume(FRAME);
}

static int ensure(void) {
    int token = python.ensure();
    if (token == GIL_WAS_RELEASED)
        suspend(FRAME);
    return token;
}

static void release_state(int token) {
    python.release_state(token);
    if (token == GIL_WAS_RELEASED && call.frame)
        resume(FRAME);
}

/* For each PyGILState_Ensure of such an extension that is still open, a bit that says whether it
 * interrupted a narrowed call. Any other is left alone, since a whole event loop may run in one. */
static _Thread_local uint64_t interruptions;

static int ensure_in_stranger(void) {
    interruptions = interruptions << 1 | (call.count != 0);
    widen();
    return python.ensure();
}

static void release_in_stranger(int token) {
    python.release_state(token);
    if (interruptions & 1)
        resume(FRAME);
    interruptions >>= 1;
}

/* A runtime's own binding is followed already. */
bool nogil_follow_callbacks(struct importer extension) {
    static const struct interception both[] = {
        {"PyGILState_Release", .replacement = (void *)release_in_stranger},
        {"PyGILState_Ensure", .replacement = (void *)ensure_in_stranger}};
    void **slot = got_slot(extension, "PyGILState_Ensure");
    return !slot || *slot == (void *)ensure ||
           imports_intercept_all(extension, both, COUNT_OF(both));
}

/* The function that begins a call comes last, so no call begins whose end would not be seen. */
static bool follow(struct importer extension, void *(*release)(void)) {
    const struct interception all[] = {
        {"PyEval_RestoreThread", .replacement = (void *)restore_thread},
        {"PyEval_AcquireThread", .replacement = (void *)acquire_thread},
        {"PyEval_ReleaseThread", .replacement = (void *)release_thread},
        {"PyGILState_Ensure", .replacement = (void *)ensure},
        {"PyGILState_Release", .replacement = (void *)release_state},
        {"PyEval_SaveThread", .replacement = (void *)release}};
    return imports_intercept_all(extension, all, COUNT_OF(all) - 1) &&
           imports_intercept_all(extension, &all[COUNT_OF(all) - 1], 1);
}

bool nogil_follow(struct importer extension) {
    return follow(extension, save_thread);
}

#define FIND(field, name)                                                                          \
    (python.field = (__typeof__(python.field))real_lookup(RTLD_DEFAULT, name, NULL))

static bool find_python(void) {
    return FIND(save_thread, "PyEval_SaveThread") && FIND(restore_thread, "PyEval_RestoreThread") &&
           FIND(acquire_thread, "PyEval_AcquireThread") && FIND(ensure, "PyGILState_Ensure") &&
           FIND(release_thread, "PyEval_ReleaseThread") &&
           FIND(release_state, "PyGILState_Release");
}

bool nogil_attach(struct nogil_runtime *runtime, struct importer binding, struct importer computing,
                  void *(*release)(void)) {
    if (!openmp_find_count(&runtime->openmp, computing) || !find_python() ||
        !got_slot(binding, "PyEval_SaveThread") || !follow(binding, release))
        return false;
    team_add_levers(runtime->id, (struct levers){.width = LEVER_LIVE});
    return true;
}

/* A count that is set inside a parallel region ends with that region, so there it is left alone. */
void nogil_give_back(enum runtime_id id) {
    if (!call.width || call.runtime->id != id || call.runtime->openmp.get_level())
        return;
    widen();
    call.width = 0;
}

int nogil_own_count(int count) {
    return call.count && count == call.width ? call.count : count;
}
