#include "shim/runtimes/python.h"

#include "shim/base/real.h"

#define PYTHON(name, type) ((__typeof__(type) *)real_lookup(RTLD_DEFAULT, #name, NULL))

int (*python_parse)(void *arguments, const char *format, ...);
void *(*python_build)(const char *format, ...);

PYTHON_EMBED(shared_script);

void python_run(const char *script, const struct loaded *own,
                const struct python_function *functions, size_t count) {
    enum { PY_FILE_INPUT = 257 };
    int (*holds_lock)(void) = PYTHON(PyGILState_Check, int(void));
    void *(*make_function)(const void *, void *, void *) =
        PYTHON(PyCFunction_NewEx, void *(const void *, void *, void *));
    void *(*run)(const char *, int, void *, void *, void *) =
        PYTHON(PyRun_StringFlags, void *(const char *, int, void *, void *, void *));
    void *(*find)(void *, const char *) =
        PYTHON(PyDict_GetItemString, void *(void *, const char *));
    void *(*call)(void *, const char *, ...) =
        PYTHON(PyObject_CallFunction, void *(void *, const char *, ...));
    void (*release)(void *) = PYTHON(Py_DecRef, void(void *));
    void (*clear_error)(void) = PYTHON(PyErr_Clear, void(void));
    python_parse = PYTHON(PyArg_ParseTuple, int(void *, const char *, ...));
    python_build = PYTHON(Py_BuildValue, void *(const char *, ...));
    if (!holds_lock || !make_function || !run || !find || !call || !release || !clear_error ||
        !python_parse || !python_build || !holds_lock())
        return;
    void *globals = python_build("{sssssi}", "__name__", "libplace", "FILE_NAME",
                                 objects_name(&own->object), "RUNTIME", own->runtime);
    void *shared = globals ? run(shared_script, PY_FILE_INPUT, globals, globals, NULL) : NULL;
    void *result = shared ? run(script, PY_FILE_INPUT, globals, globals, NULL) : NULL;
    if (result)
        release(call(find(globals, "install"), count > 1 ? "NN" : "N",
                     make_function(&functions[0], NULL, NULL),
                     count > 1 ? make_function(&functions[1], NULL, NULL) : NULL));
    release(shared);
    release(result);
    release(globals);
    clear_error();
}

static void *fit(void *unused, void *arguments) {
    (void)unused;
    int id, asked;
    return python_parse(arguments, "ii", &id, &asked)
               ? python_build("i", team_fit((enum runtime_id)id, asked, NO_AVOIDED_COUNTS).count)
               : NULL;
}

void python_run_to_fit(const char *script, const struct loaded *own) {
    static const struct python_function function = {"fit", fit, PYTHON_TAKES_TUPLE, NULL};
    python_run(script, own, &function, 1);
}

static struct {
    void *(*get_frame)(void), *(*get_globals)(void), *(*get_code)(void *frame);
    void *(*get_item)(void *dict, const char *key), *(*get_attribute)(void *, const char *name);
    int (*compare)(void *text, const char *other);
    void (*release)(void *);
} frames;

#define FIND(field, name) (frames.field = PYTHON(name, __typeof__(*frames.field)))

bool python_can_see_frames(void) {
    return FIND(get_frame, PyEval_GetFrame) && FIND(get_globals, PyEval_GetGlobals) &&
           FIND(get_code, PyFrame_GetCode) && FIND(get_item, PyDict_GetItemString) &&
           FIND(get_attribute, PyObject_GetAttrString) && FIND(release, Py_DecRef) &&
           FIND(compare, PyUnicode_CompareWithASCIIString);
}

/* A function's name is always a string. A script may have set its __name__ to anything, so that is
 * looked at only once the function's name has matched. */
bool python_is_running(const char *module, const char *function) {
    void *frame = frames.get_frame(), *code = frame ? frames.get_code(frame) : NULL;
    void *name = code ? frames.get_attribute(code, "co_name") : NULL;
    bool matches = name && !frames.compare(name, function);
    frames.release(name);
    frames.release(code);
    void *own_module = matches ? frames.get_item(frames.get_globals(), "__name__") : NULL;
    return own_module && !frames.compare(own_module, module);
}
