/* ONNX Runtime, through its C API and through Python. Its Python module does not use that API, and
 * is wrapped by onnxruntime.py.
 *
 * Each session has a pool, which its options fix. So the options are completed as the session is
 * made. With the default count, the runtime counts every core of the machine and pins a worker to
 * each, outside the mask too. A count that is spelled out has no pins. */
#include "shim/base/kernel.h"
#include "shim/runtimes/conditions.h"
#include "shim/runtimes/python.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define AFFINITIES "session.intra_op_thread_affinities"
#define COUNT_ENTRY "session.intra_op_num_threads"
#define ALLOW_SPINNING "session.intra_op.allow_spinning"
#define SPIN_TIME "session.intra_op.spin_duration_us"
#define STOP_SPINNING "session.force_spinning_stop"

/* The N of releases 1.N: the oldest that we wrap, and the first to have RunAsync and to read
 * ORT_INTRA_OP_NUM_THREADS. */
enum { OLDEST_RELEASE = 14, RELEASE_WITH_ASYNC = 16, RELEASE_WITH_VARIABLE = 29 };

/* The two ways in. Each is a copy of the runtime. */
static struct entrance {
    atomic_int release;
    atomic_bool needs_worker, waits_on_conditions;
} by_api, by_python;

struct choice {
    int threads;
    bool is_lowered;         /* `threads` may also just spell the default out */
    const char *key, *value; /* of an entry to add, if any */
};

static int parse_release(const char *version) {
    if (!text_starts(version, "1."))
        return 0;
    version += 2;
    return (int)text_take_number(&version);
}

static struct choice choose_count(const struct entrance *entrance, int asked, bool keeps_count) {
    bool has_variable =
        !asked && entrance->release >= RELEASE_WITH_VARIABLE && team_keeps_count(RUNTIME_ONNX);
    if (asked < 0 || has_variable)
        return (struct choice){.threads = asked};
    if (keeps_count || team_is_bound_by_openmp()) {
        team_leave_count(RUNTIME_ONNX, asked);
        return (struct choice){.threads = asked};
    }
    struct avoided_counts avoided = {.first = entrance->needs_worker};
    struct fitted_count fitted = team_fit(RUNTIME_ONNX, asked, avoided);
    return (struct choice){.threads = fitted.limit.cause == TEAM_UNLIMITED ? asked : fitted.count,
                           .is_lowered = fitted.count < fitted.unfitted};
}

/* A pool's own spinning cannot change later, so it is turned off and conditions.c spins for it. A
 * release that waits in another way can only be told to stop spinning between two runs. The caller
 * must call conditions_adopt_new_threads(false) once the session has been made. */
static struct choice choose(const struct entrance *entrance, int asked, bool keeps_count,
                            bool has_waiting) {
    struct choice choice = choose_count(entrance, asked, keeps_count);
    if (has_waiting)
        team_leave_waiting(RUNTIME_ONNX, "its waiting was set by hand");
    if (has_waiting || !team_sets_waiting())
        return choice;
    if (entrance->waits_on_conditions) {
        team_add_levers(RUNTIME_ONNX, (struct levers){.wait = LEVER_LIVE});
        conditions_adopt_new_threads(true);
    } else if (!idling_is_sleep(team_fix_waiting(RUNTIME_ONNX))) {
        return (struct choice){choice.threads, choice.is_lowered, STOP_SPINNING, "1"};
    }
    return (struct choice){choice.threads, choice.is_lowered, ALLOW_SPINNING, "0"};
}

/* Places in struct OrtApi, which only ever grows at its end. */
enum {
    CREATE_SESSION = 7,
    CREATE_FROM_ARRAY = 8,
    CREATE_OPTIONS = 10,
    SET_OPTIMIZED_PATH = 11,
    CLONE_OPTIONS = 12,
    SET_COUNT = 24,
    RELEASE_STATUS = 93,
    RELEASE_SESSION = 95,
    RELEASE_OPTIONS = 100,
    ADD_ENTRY = 130,
    CREATE_WITH_WEIGHTS = 168,
    CREATE_FROM_ARRAY_WITH_WEIGHTS = 169,
    RUN_ASYNC = 260,
};
enum { OPTIONS_LIMIT = 256, SESSION_LIMIT = 1024, NAP_LIMIT = 5000 };

/* All of these but RunAsync take at most six pointers or integers. Most return a status, which is
 * NULL for success. */
typedef void *api_function(void *, void *, void *, void *, void *, void *);
static api_function *api[RUN_ASYNC + 1];

static void *call(int function, const void *a, const void *b, const void *c) {
    return api[function]((void *)a, (void *)b, (void *)c, NULL, NULL, NULL);
}

static bool succeeded(void *status) {
    if (status)
        call(RELEASE_STATUS, status, NULL, NULL);
    return !status;
}

/* Gives up after some seconds, since a forked child may have inherited the lock. */
static bool take_lock(atomic_bool *lock) {
    for (int naps = 0; naps < NAP_LIMIT; naps++) {
        if (!atomic_exchange(lock, true))
            return true;
        kernel_nap(NS_PER_MS);
    }
    return false;
}

/* The API cannot tell what an options object holds, so we note what the program puts in. An object
 * that is not listed here is left as it is. */
static struct known {
    void *_Atomic options;
    atomic_bool lock;
    struct contents {
        int count, applied; /* the program's count, and the one that the object holds now */
        bool is_lowered, keeps_count, has_waiting, was_used;
        const char *our_key; /* of the entry that we have added, if any */
    } holds;
} known[OPTIONS_LIMIT];

static struct known *find_known(const void *options) {
    for (struct known *it = known; options && it < known + OPTIONS_LIMIT; it++)
        if (it->options == options)
            return it;
    return NULL;
}

static void remember(void *options, struct contents contents) {
    for (struct known *it = known; it < known + OPTIONS_LIMIT; it++) {
        void *none = NULL;
        if (atomic_compare_exchange_strong(&it->options, &none, options)) {
            it->holds = contents;
            return;
        }
    }
}

static void *create_options(void **options) {
    void *status = call(CREATE_OPTIONS, options, NULL, NULL);
    if (!status)
        remember(*options, (struct contents){0});
    return status;
}

static void *clone_options(void *options, void **clone) {
    void *status = call(CLONE_OPTIONS, options, clone, NULL);
    const struct known *original = find_known(options);
    if (!status && original)
        remember(*clone, original->holds);
    return status;
}

static void *set_count(void *options, int count) {
    struct known *it = find_known(options);
    if (it)
        it->holds.count = it->holds.applied = count;
    return call(SET_COUNT, options, (void *)(intptr_t)count, NULL);
}

/* A list of affinities has to match the count. Some releases take the count itself from an entry
 * and others ignore that, so we cannot tell what the count is then. */
static void *add_entry(void *options, const char *key, const char *value) {
    struct known *it = key ? find_known(options) : NULL;
    if (it && (!strcmp(key, AFFINITIES) || !strcmp(key, COUNT_ENTRY))) {
        if (it->holds.applied != it->holds.count)
            succeeded(set_count(options, it->holds.count));
        it->holds.keeps_count = true;
    }
    if (it)
        it->holds.has_waiting |=
            !strcmp(key, ALLOW_SPINNING) || !strcmp(key, SPIN_TIME) || !strcmp(key, STOP_SPINNING);
    return call(ADD_ENTRY, options, key, value);
}

static void release_options(void *options) {
    struct known *it = find_known(options);
    if (it)
        it->options = NULL;
    call(RELEASE_OPTIONS, options, NULL, NULL);
}

/* The options are changed in place, since a clone loses its custom operators before release 1.22.1.
 * Threads may share them, so an entry is added only before their first use. */
static struct contents complete(struct known *it, bool keeps_count) {
    if (!take_lock(&it->lock))
        return (struct contents){0};
    struct contents *holds = &it->holds;
    struct choice choice =
        choose(&by_api, holds->count, keeps_count || holds->keeps_count, holds->has_waiting);
    if (holds->applied != choice.threads)
        succeeded(call(SET_COUNT, it->options, (void *)(intptr_t)choice.threads, NULL));
    holds->applied = choice.threads;
    holds->is_lowered = choice.is_lowered;
    if (!holds->was_used && choice.key &&
        succeeded(call(ADD_ENTRY, it->options, choice.key, choice.value)))
        holds->our_key = choice.key;
    holds->was_used = true;
    struct contents contents = *holds;
    it->lock = false;
    return contents;
}

/* Asynchronous runs and their callbacks take place on the pool's workers, and a program may rely on
 * how many those are, and on idle ones spinning. So for a session that we have changed, they go to
 * a second one, which is made at the first such run from the same file, as the program asked for
 * it. */
static struct fitted_session {
    void *_Atomic session;
    atomic_bool lock;
    void *env, *options, *unfitted;
    char *path;
    struct stat file;
    const char *our_key;
} fitted_sessions[SESSION_LIMIT];

static struct fitted_session *find_fitted(const void *session) {
    for (struct fitted_session *it = fitted_sessions; it < fitted_sessions + SESSION_LIMIT; it++)
        if (session && it->session == session)
            return it;
    return NULL;
}

static void remember_fitted(void *session, void *env, const char *path, void *options,
                            struct contents contents) {
    for (struct fitted_session *it = fitted_sessions; it < fitted_sessions + SESSION_LIMIT; it++) {
        void *none = NULL;
        if (!atomic_compare_exchange_strong(&it->session, &none, session))
            continue;
        it->env = env;
        it->options = it->unfitted = NULL;
        it->our_key = contents.has_waiting ? NULL : contents.our_key;
        it->path = realpath(path, NULL);
        if (it->path && !stat(it->path, &it->file) &&
            succeeded(call(CLONE_OPTIONS, options, &it->options, NULL))) {
            succeeded(call(SET_COUNT, it->options, (void *)(intptr_t)contents.count, NULL));
            succeeded(call(SET_OPTIMIZED_PATH, it->options, "", NULL));
        }
        return;
    }
}

static void make_unfitted(struct fitted_session *it) {
    struct stat now;
    if (!it->options || stat(it->path, &now) || now.st_ino != it->file.st_ino ||
        memcmp(&now.st_mtim, &it->file.st_mtim, sizeof now.st_mtim) != 0)
        return;
    if (it->our_key) /* each of our entries is a switch, which this sets back to its default */
        succeeded(call(ADD_ENTRY, it->options, it->our_key,
                       strcmp(it->our_key, ALLOW_SPINNING) ? "0" : "1"));
    succeeded(api[CREATE_SESSION](it->env, it->path, it->options, &it->unfitted, NULL, NULL));
    call(RELEASE_OPTIONS, it->options, NULL, NULL);
    it->options = NULL;
}

/* If the second session cannot be made, the first has to do. It always has a worker. */
static void *run_async(void *session, void *options, void *names, void *inputs, size_t input_count,
                       void *output_names, size_t output_count, void *outputs, void *callback,
                       void *data) {
    struct fitted_session *it = find_fitted(session);
    if (it && take_lock(&it->lock)) {
        make_unfitted(it);
        session = it->unfitted ? it->unfitted : session;
        it->lock = false;
    }
    __typeof__(&run_async) real = (__typeof__(real))(void (*)(void))api[RUN_ASYNC];
    return real(session, options, names, inputs, input_count, output_names, output_count, outputs,
                callback, data);
}

static void release_session(void *session) {
    struct fitted_session *it = find_fitted(session);
    if (it) {
        call(RELEASE_SESSION, it->unfitted, NULL, NULL);
        call(RELEASE_OPTIONS, it->options, NULL, NULL);
        free(it->path);
        it->session = NULL;
    }
    call(RELEASE_SESSION, session, NULL, NULL);
}

/* `path` is NULL for a model that is in memory. No second session could be made of that, so a count
 * that the program has spelled out stays. So does any count that the model's own settings replace.
 */
static void *create_session(int function, void **arguments, int options_at, const char *path,
                            void **session) {
    void *own = NULL;
    if (!arguments[options_at] && succeeded(create_options(&own)))
        arguments[options_at] = own;
    struct known *it = find_known(arguments[options_at]);
    const char *from_model = text_variable(environ, "ORT_LOAD_CONFIG_FROM_MODEL");
    bool has_async = by_api.release >= RELEASE_WITH_ASYNC;
    struct contents contents = {0};
    if (it)
        contents = complete(it, (from_model && !strcmp(from_model, "1")) ||
                                    (has_async && !path && it->holds.count));
    void *status = api[function](arguments[0], arguments[1], arguments[2], arguments[3],
                                 arguments[4], arguments[5]);
    conditions_adopt_new_threads(false);
    if (!status && has_async && path && (contents.is_lowered || contents.our_key))
        remember_fitted(*session, arguments[0], path, arguments[options_at], contents);
    release_options(own);
    return status;
}

static void *create_from_file(void *env, char *path, void *options, void **session) {
    return create_session(CREATE_SESSION, (void *[6]){env, path, options, session}, 2, path,
                          session);
}

static void *create_from_array(void *env, void *data, void *size, void *options, void **session) {
    return create_session(CREATE_FROM_ARRAY, (void *[6]){env, data, size, options, session}, 3,
                          NULL, session);
}

static void *create_with_weights(void *env, char *path, void *options, void *weights,
                                 void **session) {
    return create_session(CREATE_WITH_WEIGHTS, (void *[6]){env, path, options, weights, session}, 2,
                          path, session);
}

static void *create_from_array_with_weights(void *env, void *data, void *size, void *options,
                                            void *weights, void **session) {
    return create_session(CREATE_FROM_ARRAY_WITH_WEIGHTS,
                          (void *[6]){env, data, size, options, weights, session}, 3, NULL,
                          session);
}

/* The table is changed in place, so it does not matter how a program comes by it. Only the last
 * four entries change what the runtime does, and they are written only once all the others have
 * been. */
static void wrap_api(void **table) {
    static const struct {
        int place;
        void *ours;
    } wrappers[] = {{RUN_ASYNC, (void *)run_async},
                    {RELEASE_SESSION, (void *)release_session},
                    {RELEASE_OPTIONS, (void *)release_options},
                    {SET_COUNT, (void *)set_count},
                    {ADD_ENTRY, (void *)add_entry},
                    {CLONE_OPTIONS, (void *)clone_options},
                    {CREATE_OPTIONS, (void *)create_options},
                    {CREATE_SESSION, (void *)create_from_file},
                    {CREATE_FROM_ARRAY, (void *)create_from_array},
                    {CREATE_WITH_WEIGHTS, (void *)create_with_weights},
                    {CREATE_FROM_ARRAY_WITH_WEIGHTS, (void *)create_from_array_with_weights}};
    bool has_async = by_api.release >= RELEASE_WITH_ASYNC;
    for (int i = 0; i <= (has_async ? RUN_ASYNC : CREATE_FROM_ARRAY_WITH_WEIGHTS); i++)
        api[i] = (api_function *)table[i];
    for (size_t i = !has_async;
         i < COUNT_OF(wrappers) && got_write(&table[wrappers[i].place], wrappers[i].ours); i++)
        continue;
}

/* Only a process's first copy of the C API is wrapped. */
static void attach_api(const struct loaded *own) {
    static atomic_bool attached;
    const struct base {
        void **(*get_api)(uint32_t version);
        const char *(*get_version)(void);
    } * (*get_base)(void) = (__typeof__(get_base))objects_symbol(&own->object, "OrtGetApiBase");
    /* It prints a complaint if it is asked for a later version than its own. */
    int release = get_base ? parse_release(get_base()->get_version()) : 0;
    void **table = release >= OLDEST_RELEASE ? get_base()->get_api(OLDEST_RELEASE) : NULL;
    if (!table || atomic_exchange(&attached, true) || !adapter_keep_loaded(&own->object))
        return;
    by_api.release = release;
    by_api.needs_worker = runtime_needs_worker(RUNTIME_ONNX, "libonnxruntime.so");
    by_api.waits_on_conditions = conditions_attach(RUNTIME_ONNX, own->importer);
    wrap_api(table);
}

PYTHON_EMBED(onnxruntime_script);

static void *choose_for_python(void *unused, void *arguments) {
    (void)unused;
    int asked, keeps_count, has_waiting;
    const char *version;
    if (!python_parse(arguments, "ipps", &asked, &keeps_count, &has_waiting, &version))
        return NULL;
    by_python.release = parse_release(version);
    struct choice choice = choose(&by_python, asked, keeps_count, has_waiting);
    return python_build("izzi", choice.threads, choice.key, choice.value, choice.is_lowered);
}

static void *finish_for_python(void *unused, void *arguments) {
    (void)unused, (void)arguments;
    conditions_adopt_new_threads(false);
    return python_build("");
}

static void attach(const struct loaded *own) {
    static const struct python_function functions[] = {
        {"choose", choose_for_python, PYTHON_TAKES_TUPLE, NULL},
        {"finish", finish_for_python, PYTHON_TAKES_TUPLE, NULL}};
    if (!objects_symbol(&own->object, "PyInit_onnxruntime_pybind11_state")) {
        attach_api(own);
        return;
    }
    by_python.waits_on_conditions = conditions_attach(RUNTIME_ONNX, own->importer);
    python_run(onnxruntime_script, own, functions, COUNT_OF(functions));
}

const struct adapter onnxruntime_adapter = {.symbol = "OrtGetApiBase", .attach = attach};
