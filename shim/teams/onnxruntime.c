/* ONNX Runtime, through its C API and through Python, whose module does not use that API.
 *
 * Each session has a pool, which its options fix. So the options are completed as the session is
 * made. With the default count the runtime counts every core of the machine and pins a worker to
 * each, outside the mask too; a count that is spelled out has no pins. */
#include "shim/base/kernel.h"
#include "shim/base/real.h"
#include "shim/teams/adapters.h"
#include "shim/teams/conditions.h"

#include <stdatomic.h>

#define AFFINITIES "session.intra_op_thread_affinities"
#define ALLOW_SPINNING "session.intra_op.allow_spinning"
#define SPIN_TIME "session.intra_op.spin_duration_us"
#define STOP_SPINNING "session.force_spinning_stop"

/* The two ways in. Each is a copy of the runtime. */
static struct entrance {
    struct unsafe_counts unsafe; /* RunAsync fails without a worker */
    atomic_bool can_follow;
} by_api = {.unsafe = {.first = 1}}, by_python;

struct choice {
    int threads;
    const char *key, *value; /* of an entry to add, if any */
};

/* A list of affinities has to match the count. A pool's own spinning cannot change, so it is turned
 * off and conditions.c spins for it. Releases that wait in another way stop spinning between two
 * runs. */
static struct choice choose(const struct entrance *entrance, int asked, bool has_affinities,
                            bool has_waiting) {
    int threads = asked;
    bool keeps = asked < 0 || has_affinities || (!asked && team_keeps_count(RUNTIME_ONNX));
    if (!keeps && !team_is_bound_by_openmp()) {
        struct team team = team_fit(RUNTIME_ONNX, asked, entrance->unsafe);
        threads = team.limit.cause == TEAM_UNLIMITED ? asked : team.now;
    }
    enum team_wait wait = has_waiting ? TEAM_WAITS_UNCHANGED
                                      : team_choose_waiting(RUNTIME_ONNX, entrance->can_follow);
    if (has_waiting)
        conditions_never_spin();
    else if (wait == TEAM_WAIT_FOLLOWS)
        conditions_spin();
    if (wait == TEAM_SPINS_BRIEFLY)
        return (struct choice){threads, STOP_SPINNING, "1"};
    return (struct choice){threads, wait ? ALLOW_SPINNING : NULL, "0"};
}

/* Places in struct OrtApi, which only ever grows at its end. The last came with version 14. */
enum {
    CREATE_SESSION = 7,
    CREATE_FROM_ARRAY = 8,
    CREATE_OPTIONS = 10,
    CLONE_OPTIONS = 12,
    SET_COUNT = 24,
    RELEASE_STATUS = 93,
    RELEASE_OPTIONS = 100,
    ADD_ENTRY = 130,
    CREATE_WITH_WEIGHTS = 168,
    CREATE_FROM_ARRAY_WITH_WEIGHTS = 169,
    HAS_ENTRY = 237,
    API_VERSION = 14,
};
enum { OPTIONS_LIMIT = 256, NAP_LIMIT = 5000 };

/* All of these take at most six pointers or integers, and return a status that is NULL for success.
 */
typedef void *api_function(void *, void *, void *, void *, void *, void *);
static api_function *api[HAS_ENTRY + 1];

static bool succeeds(int function, const void *a, const void *b, const void *c) {
    void *status = api[function]((void *)a, (void *)b, (void *)c, NULL, NULL, NULL);
    if (status)
        api[RELEASE_STATUS](status, NULL, NULL, NULL, NULL, NULL);
    return !status;
}

/* The API cannot tell what count an options object holds. One that is not listed stays as it is. */
static struct known {
    void *_Atomic options;
    atomic_int count, applied;
    atomic_bool busy, used, has_our_entry;
} known[OPTIONS_LIMIT];

static struct known *find_known(const void *options) {
    for (struct known *it = known; options && it < known + OPTIONS_LIMIT; it++)
        if (it->options == options)
            return it;
    return NULL;
}

static void remember(void *options, int count) {
    for (struct known *it = known; it < known + OPTIONS_LIMIT; it++) {
        void *none = NULL;
        if (atomic_compare_exchange_strong(&it->options, &none, options)) {
            it->count = count;
            it->applied = -1;
            it->used = it->has_our_entry = false;
            return;
        }
    }
}

static void *create_options(void **options) {
    void *status = api[CREATE_OPTIONS](options, NULL, NULL, NULL, NULL, NULL);
    if (!status)
        remember(*options, 0);
    return status;
}

static void *clone_options(void *options, void **clone) {
    void *status = api[CLONE_OPTIONS](options, clone, NULL, NULL, NULL, NULL);
    const struct known *original = find_known(options);
    if (!status && original)
        remember(*clone, original->count);
    return status;
}

static void *set_count(void *options, int count) {
    struct known *it = find_known(options);
    if (it)
        it->count = it->applied = count;
    return api[SET_COUNT](options, (void *)(intptr_t)count, NULL, NULL, NULL, NULL);
}

static void release_options(void *options) {
    struct known *it = find_known(options);
    if (it)
        it->options = NULL;
    api[RELEASE_OPTIONS](options, NULL, NULL, NULL, NULL, NULL);
}

static bool has_entry(const void *options, const char *key) {
    int has = 0;
    return succeeds(HAS_ENTRY, options, key, &has) && has;
}

/* In place, since a clone loses its custom operators before release 1.22.1. Threads may share the
 * options, so entries are added only before their first use, and the others wait for that. */
static void complete(struct known *it) {
    void *options = it->options;
    for (int naps = 0; atomic_exchange(&it->busy, true); naps++) {
        if (naps == NAP_LIMIT)
            return;
        kernel_nap(NS_PER_MS);
    }
    bool has_waiting =
        !it->has_our_entry && (has_entry(options, ALLOW_SPINNING) ||
                               has_entry(options, SPIN_TIME) || has_entry(options, STOP_SPINNING));
    struct choice choice = choose(&by_api, it->count, has_entry(options, AFFINITIES), has_waiting);
    if (atomic_exchange(&it->applied, choice.threads) != choice.threads)
        succeeds(SET_COUNT, options, (void *)(intptr_t)choice.threads, NULL);
    if (!atomic_exchange(&it->used, true) && choice.key)
        it->has_our_entry = succeeds(ADD_ENTRY, options, choice.key, choice.value);
    it->busy = false;
}

static void *create_session(int function, void **arguments, int options_at) {
    void *own = NULL;
    if (!arguments[options_at] && succeeds(CREATE_OPTIONS, &own, NULL, NULL))
        remember(arguments[options_at] = own, 0);
    struct known *it = find_known(arguments[options_at]);
    if (it)
        complete(it);
    void *status = api[function](arguments[0], arguments[1], arguments[2], arguments[3],
                                 arguments[4], arguments[5]);
    release_options(own);
    return status;
}

static void *create_from_file(void *env, void *path, void *options, void *session) {
    return create_session(CREATE_SESSION, (void *[6]){env, path, options, session}, 2);
}

static void *create_from_array(void *env, void *data, void *size, void *options, void *session) {
    return create_session(CREATE_FROM_ARRAY, (void *[6]){env, data, size, options, session}, 3);
}

static void *create_with_weights(void *env, void *path, void *options, void *weights,
                                 void *session) {
    return create_session(CREATE_WITH_WEIGHTS, (void *[6]){env, path, options, weights, session},
                          2);
}

static void *create_from_array_with_weights(void *env, void *data, void *size, void *options,
                                            void *weights, void *session) {
    return create_session(CREATE_FROM_ARRAY_WITH_WEIGHTS,
                          (void *[6]){env, data, size, options, weights, session}, 3);
}

/* The table is changed in place, so it does not matter how a program comes by it. An entry is
 * changed only once those that it relies on have been. */
static void attach_api(const struct loaded *loaded) {
    const struct object *library = &loaded->object;
    static const struct {
        int place;
        void *ours;
    } wrappers[] = {{RELEASE_OPTIONS, (void *)release_options},
                    {SET_COUNT, (void *)set_count},
                    {CLONE_OPTIONS, (void *)clone_options},
                    {CREATE_OPTIONS, (void *)create_options},
                    {CREATE_SESSION, (void *)create_from_file},
                    {CREATE_FROM_ARRAY, (void *)create_from_array},
                    {CREATE_WITH_WEIGHTS, (void *)create_with_weights},
                    {CREATE_FROM_ARRAY_WITH_WEIGHTS, (void *)create_from_array_with_weights}};
    static atomic_bool attached;
    const struct base {
        void **(*get_api)(uint32_t version);
        const char *(*get_version)(void);
    } * (*get_base)(void) = (__typeof__(get_base))objects_symbol(library, "OrtGetApiBase");
    /* It prints a complaint if it is asked for a later version than its own. */
    const char *release = get_base ? get_base()->get_version() : NULL;
    if (!release || !text_starts(release, "1."))
        return;
    release += 2;
    void **table =
        text_take_number(&release) >= API_VERSION ? get_base()->get_api(API_VERSION) : NULL;
    if (!table || atomic_exchange(&attached, true) || !adapter_keep_loaded(library))
        return;
    by_api.can_follow = conditions_attach(loaded->importer);
    for (size_t i = 0; i < COUNT_OF(api); i++)
        api[i] = (api_function *)table[i];
    for (size_t i = 0;
         i < COUNT_OF(wrappers) && got_write(&table[wrappers[i].place], wrappers[i].ours); i++)
        continue;
}

/* Runs while the module is being imported, before it has any class. The import ends by making the
 * module an attribute of its package, which is when the session's constructor is wrapped. The
 * program reads back the count that it gave. run_async needs a worker, so in a session that we left
 * none, a Python thread takes its place. */
static const char script[] =
    "import os, sys, weakref, _thread\n"
    "def renew_lock():\n"
    "    global lock\n"
    "    lock = _thread.RLock()\n"
    "renew_lock()\n"
    "ours = weakref.WeakSet()\n"
    "os.register_at_fork(after_in_child=renew_lock)\n"
    "def has(options, key):\n"
    "    try:\n"
    "        options.get_session_config_entry(key)\n"
    "    except RuntimeError:\n"
    "        return False\n"
    "    return True\n"
    "def wrap(module):\n"
    "    session, given = module.InferenceSession, weakref.WeakKeyDictionary()\n"
    "    stand_ins = weakref.WeakKeyDictionary()\n"
    "    construct, get_options = session.__init__, session.session_options.fget\n"
    "    def session_options(self):\n"
    "        options = get_options(self)\n"
    "        options.intra_op_num_threads = given.get(self, options.intra_op_num_threads)\n"
    "        return options\n"
    "    def __init__(self, options, *rest):\n"
    "        if not isinstance(options, module.SessionOptions) or \\\n"
    "                not getattr(options, 'use_per_session_threads', True):\n"
    "            return construct(self, options, *rest)\n"
    "        with lock:\n"
    "            construct_fitted(self, options, rest)\n"
    "    def construct_fitted(self, options, rest):\n"
    "        asked = options.intra_op_num_threads\n"
    "        waiting = '" ALLOW_SPINNING "', '" SPIN_TIME "', '" STOP_SPINNING "'\n"
    "        options.intra_op_num_threads, key, value = choose(\n"
    "            asked, has(options, '" AFFINITIES "'),\n"
    "            options not in ours and any(has(options, key) for key in waiting))\n"
    "        try:\n"
    "            if key and options not in ours:\n"
    "                ours.add(options)\n"
    "                options.add_session_config_entry(key, value)\n"
    "            construct(self, options, *rest)\n"
    "            if options.intra_op_num_threads == 1 != asked:\n"
    "                stand_ins[self] = [], _thread.allocate_lock()\n"
    "        finally:\n"
    "            options.intra_op_num_threads = asked\n"
    "        given[self] = asked\n"
    "    session.__init__, session.session_options = __init__, property(session_options)\n"
    "    def answer(self, names, inputs, callback, data, options):\n"
    "        try:\n"
    "            outputs, error = self.run(names, inputs, options), ''\n"
    "        except Exception as failure:\n"
    "            outputs, error = [], str(failure).split(' : ', 3)[-1]\n"
    "        try:\n"
    "            callback(outputs, data, error)\n"
    "        except BaseException:\n"
    "            sys.excepthook(*sys.exc_info())\n"
    "    def drain(jobs, busy):\n"
    "        while True:\n"
    "            while jobs:\n"
    "                answer(*jobs.pop(0))\n"
    "            busy.release()\n"
    "            if not jobs or not busy.acquire(False):\n"
    "                return\n"
    "    def run_async(self, names, inputs, callback, data, options):\n"
    "        if self not in stand_ins:\n"
    "            return on_worker(self, names, inputs, callback, data, options)\n"
    "        import threading\n"
    "        jobs, busy = stand_ins[self]\n"
    "        jobs.append((self, list(names), dict(inputs), callback, data, options))\n"
    "        if busy.acquire(False):\n"
    "            try:\n"
    "                threading.Thread(target=drain, args=(jobs, busy), daemon=False).start()\n"
    "            except RuntimeError:  # no thread can start\n"
    "                drain(jobs, busy)\n"
    "    if hasattr(session, 'run_async'):\n"
    "        on_worker, session.run_async = session.run_async, run_async\n"
    "package = sys.modules['onnxruntime.capi']\n"
    "plain = type(package)\n"
    "class Package(plain):\n"
    "    def __setattr__(self, name, value):\n"
    "        plain.__setattr__(self, name, value)\n"
    "        if name == 'onnxruntime_pybind11_state':\n"
    "            plain.__setattr__(self, '__class__', plain)\n"
    "            if hasattr(getattr(value, 'InferenceSession', None), 'session_options'):\n"
    "                wrap(value)\n"
    "package.__class__ = Package\n";

static struct {
    int (*parse)(void *arguments, const char *format, ...);
    void *(*build)(const char *format, ...);
} python;

static void *choose_for_python(void *unused, void *arguments) {
    (void)unused;
    int asked, has_affinities, has_waiting;
    if (!python.parse(arguments, "ipp", &asked, &has_affinities, &has_waiting))
        return NULL;
    struct choice choice = choose(&by_python, asked, has_affinities, has_waiting);
    return python.build("izz", choice.threads, choice.key, choice.value);
}

#define PYTHON(name, type) ((__typeof__(type) *)real_lookup(RTLD_DEFAULT, #name, NULL))

/* The importer asks for the module's entry point with the interpreter's lock held. */
static void attach_python(void) {
    enum { METH_VARARGS = 1, PY_FILE_INPUT = 257 };
    static const struct {
        const char *name;
        void *(*function)(void *, void *);
        int flags;
        const char *doc;
    } method = {"choose", choose_for_python, METH_VARARGS, NULL};
    int (*holds_lock)(void) = PYTHON(PyGILState_Check, int(void));
    void *(*make_function)(const void *, void *, void *) =
        PYTHON(PyCFunction_NewEx, void *(const void *, void *, void *));
    void *(*run)(const char *, int, void *, void *, void *) =
        PYTHON(PyRun_StringFlags, void *(const char *, int, void *, void *, void *));
    void (*release)(void *) = PYTHON(Py_DecRef, void(void *));
    void (*clear_error)(void) = PYTHON(PyErr_Clear, void(void));
    python.parse = PYTHON(PyArg_ParseTuple, int(void *, const char *, ...));
    python.build = PYTHON(Py_BuildValue, void *(const char *, ...));
    if (!holds_lock || !make_function || !run || !release || !clear_error || !python.parse ||
        !python.build || !holds_lock())
        return;
    void *globals = python.build("{sN}", "choose", make_function(&method, NULL, NULL));
    release(globals ? run(script, PY_FILE_INPUT, globals, globals, NULL) : NULL);
    release(globals);
    clear_error();
}

void onnxruntime_attach(const struct loaded *loaded) {
    if (objects_symbol(&loaded->object, "PyInit_onnxruntime_pybind11_state")) {
        by_python.can_follow = conditions_attach(loaded->importer);
        attach_python();
    } else {
        attach_api(loaded);
    }
}
