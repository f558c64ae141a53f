/* PyTorch on the CPU, used from Python.
 *
 * Its bindings release the interpreter's lock just before they run an operator. At that moment the
 * thread is between operators, so at::set_num_threads is as safe as the program's own
 * torch.set_num_threads. Inside an operator it is not: some size their buffers by the count. */
#include "plan/base/clock.h"
#include "shim/base/real.h"
#include "shim/teams/runtimes.h"
#include "shim/teams/team.h"

#include <stdatomic.h>

/* Importing torch runs a few operators, which must not make an engine of every script. */
#define COMPUTING (20 * NS_PER_MS)

#define SET_COUNT "_ZN2at15set_num_threadsEi"
#define GET_COUNT "_ZN2at15get_num_threadsEv"

static struct {
    void (*set_count)(int);
    int (*get_count)(void);
    int (*python_is_running)(void);
    void *(*modules)(void);
    void *(*dict_item)(void *, const char *);
} api;

static atomic_int in_operators; /* threads */
static atomic_bool compiles, forked;
/* A new thread starts with the count that was set last. If we set it, this is what it replaced. */
static atomic_int last_set, last_set_in_place_of;

/* Operators call back into Python, which runs further operators. Only the outermost of all these
 * counts. Its two ends lie in one frame, and the calls in between at least this much deeper. */
enum { NESTED_BYTES = 512 };

/* OpenMP and MKL keep the count for each calling thread. */
static _Thread_local struct {
    int asked, count;
    int told, told_in_place_of; /* by torch.get_num_threads, while we had lowered the count */
    int64_t computed, began;    /* time in operators, until it reaches COMPUTING */
    enum { IN_PYTHON, IN_OPERATOR, IN_CALLBACK } outermost;
    uintptr_t outermost_frame;
    bool has_reported;
} self;

void pytorch_forget(void) {
    in_operators = self.outermost == IN_OPERATOR;
    self.computed = 0;
    forked = true;
}

/* torch.compile builds the count into the code that it generates, and compiles again when the
 * count changes. */
static bool has_compiler(void) {
    return api.dict_item(api.modules(), "torch._inductor.compile_fx") ||
           api.dict_item(api.modules(), "torch._inductor.package");
}

static struct team wanted_team(void) {
    struct team team = {"PyTorch", .live = !compiles, .asked = self.asked};
    team_fit(&team);
    return team;
}

/* set_num_threads also replaces a thread pool that the operators of other threads may be using. */
static void resize(void) {
    bool first = !self.count;
    if (first) {
        self.count = api.get_count();
        self.asked = self.count == last_set ? last_set_in_place_of : self.count;
    }
    struct team team = wanted_team();
    if (team.now != self.count && !compiles && has_compiler()) {
        compiles = true;
        team = wanted_team();
    }
    /* A compiled graph runs operators in between its own loops, which must not lose threads. */
    bool allowed = !compiles || first || team.now > self.count;
    if (team.now != self.count && allowed && !in_operators) {
        last_set_in_place_of = self.asked;
        last_set = self.count = team.now;
        api.set_count(team.now);
    }
    team.now = self.count;
    /* A thread that asks for no others, such as a DataLoader's that pins memory, is not the team.
     */
    if (team.asked > 1 || self.has_reported || team_is_unreported()) {
        self.has_reported = true;
        team_report(&team);
    }
}

/* `call` lies on the caller's stack. */
static bool is_nested(const struct import_call *call) {
    return (uintptr_t)call + NESTED_BYTES < self.outermost_frame;
}

static void before_lock_is_taken_for_callback(struct import_call *call) {
    if (self.outermost == IN_PYTHON) {
        self.outermost = IN_CALLBACK;
        self.outermost_frame = (uintptr_t)call;
    }
}

/* A callback ends by releasing the lock or, on a thread that Python did not know, by deleting the
 * thread's state. */
static void before_callback_may_end(struct import_call *call) {
    if (self.outermost == IN_CALLBACK && !is_nested(call))
        self.outermost = IN_PYTHON;
}

static void before_lock_is_released(struct import_call *call) {
    /* Tensors are also freed while Python exits, when its modules can no longer be asked for. */
    if (self.outermost != IN_PYTHON || !api.python_is_running()) {
        before_callback_may_end(call);
        return;
    }
    if (self.computed >= COMPUTING)
        team_count_call();
    resize();
    if (self.computed < COMPUTING)
        self.began = clock_now();
    self.outermost = IN_OPERATOR;
    self.outermost_frame = (uintptr_t)call;
    in_operators++;
}

static void before_lock_is_taken_back(struct import_call *call) {
    if (self.outermost != IN_OPERATOR || is_nested(call))
        return;
    if (self.computed < COMPUTING)
        self.computed += clock_now() - self.began;
    in_operators--;
    self.outermost = IN_PYTHON;
}

static void before_get_count(struct import_call *call) {
    (void)call;
    if (self.count < self.asked) {
        self.told = self.count;
        self.told_in_place_of = self.asked;
    }
}

/* A program that saves the count and later restores it must not make ours its own. A forked
 * worker that asks for one thread means it, since GNU's OpenMP would hang there with more. */
static void before_set_count(struct import_call *call) {
    int count = (int)call->arguments[0];
    if (count < 1)
        return;
    self.asked = count == self.told && !forked ? self.told_in_place_of : count;
    last_set_in_place_of = self.asked;
    last_set = self.count = count;
}

void pytorch_attach(struct importer opened) {
    struct importer bindings = got_definer(opened.scope, "THPVariableClass");
    if (!bindings.map || api.set_count)
        return;
    api.set_count = (void (*)(int))real_lookup(opened.scope, SET_COUNT, NULL);
    api.get_count = (int (*)(void))real_lookup(opened.scope, GET_COUNT, NULL);
    api.python_is_running = (int (*)(void))real_lookup(RTLD_DEFAULT, "Py_IsInitialized", NULL);
    api.modules = (void *(*)(void))real_lookup(RTLD_DEFAULT, "PyImport_GetModuleDict", NULL);
    api.dict_item =
        (void *(*)(void *, const char *))real_lookup(RTLD_DEFAULT, "PyDict_GetItemString", NULL);
    /* A build without OpenMP has a pool that cannot be resized. */
    struct importer operators = got_definer(opened.scope, SET_COUNT);
    if (!operators.map || !got_has(operators, "omp_set_num_threads") || !api.get_count ||
        !api.python_is_running || !api.modules || !api.dict_item)
        return;
    imports_intercept(bindings, "PyThreadState_DeleteCurrent", before_callback_may_end);
    /* The hook that resizes comes last, and only if all the others are in place. */
    if (imports_intercept(bindings, SET_COUNT, before_set_count) &&
        imports_intercept(bindings, GET_COUNT, before_get_count) &&
        imports_intercept(bindings, "PyEval_AcquireThread", before_lock_is_taken_for_callback) &&
        imports_intercept(bindings, "PyEval_RestoreThread", before_lock_is_taken_back))
        imports_intercept(bindings, "PyEval_SaveThread", before_lock_is_released);
}
