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
    void *(*modules)(void);
    void *(*dict_item)(void *, const char *);
} api;

static atomic_int asked;
static atomic_int in_operators; /* threads */
static atomic_bool compiles;
/* What torch.get_num_threads last answered while we had lowered the count, and in place of what. */
static atomic_int told, told_in_place_of;

/* OpenMP and MKL keep the count for each calling thread. */
static _Thread_local struct {
    int count;
    int64_t computed, began; /* time in operators, until it reaches COMPUTING */
    bool in_operator, in_callback;
} self;

void pytorch_forget(void) {
    in_operators = self.in_operator;
    self.computed = 0;
}

/* torch.compile builds the count into the code that it generates, and compiles again when the
 * count changes. */
static bool has_compiler(void) {
    return api.dict_item(api.modules(), "torch._inductor.compile_fx") ||
           api.dict_item(api.modules(), "torch._inductor.package");
}

static struct team wanted_team(void) {
    struct team team = {"PyTorch", .live = !compiles, .asked = asked};
    team_fit(&team);
    return team;
}

/* set_num_threads also replaces a thread pool that the operators of other threads may be using. */
static void resize(void) {
    bool first = !self.count;
    if (first)
        self.count = api.get_count();
    if (!asked)
        asked = self.count;
    struct team team = wanted_team();
    if (team.now != self.count && !compiles && (compiles = has_compiler()))
        team = wanted_team();
    /* A compiled graph runs operators in between its own loops, which must not lose threads. */
    bool allowed = !compiles || first || team.now > self.count;
    if (team.now != self.count && allowed && !in_operators) {
        api.set_count(team.now);
        self.count = team.now;
    }
    team.now = self.count;
    team_report(&team);
}

/* An operator that calls back into Python takes the lock, and releases it again at the end. That
 * release is in the middle of the operator. */
static void before_lock_is_taken_for_callback(struct import_call *call) {
    (void)call;
    self.in_callback = true;
}

static void before_lock_is_released(struct import_call *call) {
    (void)call;
    if (self.in_callback || self.in_operator) {
        self.in_callback = false;
        return;
    }
    if (self.computed >= COMPUTING)
        team_count_call();
    resize();
    if (self.computed < COMPUTING)
        self.began = clock_now();
    self.in_operator = true;
    in_operators++;
}

static void before_lock_is_taken_back(struct import_call *call) {
    (void)call;
    if (self.in_operator && self.computed < COMPUTING)
        self.computed += clock_now() - self.began;
    in_operators -= self.in_operator;
    self.in_operator = false;
}

static void before_get_count(struct import_call *call) {
    (void)call;
    int count = api.get_count();
    if (count < asked) {
        told = count;
        told_in_place_of = asked;
    }
}

/* A program that saves the count and later restores it must not make ours its own. */
static void before_set_count(struct import_call *call) {
    int count = (int)call->arguments[0];
    if (count < 1)
        return;
    asked = count == told ? told_in_place_of : count;
    self.count = count;
}

void pytorch_attach(struct importer opened) {
    struct importer bindings = imports_definer(opened.scope, "THPVariableClass");
    if (!bindings.map || api.set_count)
        return;
    api.set_count = (void (*)(int))real_lookup(opened.scope, SET_COUNT, NULL);
    api.get_count = (int (*)(void))real_lookup(opened.scope, GET_COUNT, NULL);
    api.modules = (void *(*)(void))real_lookup(RTLD_DEFAULT, "PyImport_GetModuleDict", NULL);
    api.dict_item =
        (void *(*)(void *, const char *))real_lookup(RTLD_DEFAULT, "PyDict_GetItemString", NULL);
    /* A build without OpenMP has a pool that cannot be resized. */
    struct importer operators = imports_definer(opened.scope, SET_COUNT);
    if (!operators.map || !imports_has(operators, "omp_set_num_threads") || !api.get_count ||
        !api.modules || !api.dict_item)
        return;
    /* The hook that resizes comes last, and only if all the others are in place. */
    if (imports_intercept(bindings, SET_COUNT, before_set_count) &&
        imports_intercept(bindings, GET_COUNT, before_get_count) &&
        imports_intercept(bindings, "PyEval_AcquireThread", before_lock_is_taken_for_callback) &&
        imports_intercept(bindings, "PyEval_RestoreThread", before_lock_is_taken_back))
        imports_intercept(bindings, "PyEval_SaveThread", before_lock_is_released);
}
