/* Runs a Python script that the build has embedded in the process's own interpreter, and looks at
 * what that interpreter runs. The library does not link Python, so it finds the few functions that
 * it needs by name. */
#pragma once

#include "shim/runtimes/adapter.h"

/* Makes the script that lies beside the source file, under the same name, the string `name`. */
#define PYTHON_EMBED(name)                                                                         \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" SCRIPT_PATH "\"\n.byte 0\n.popsection"); \
    extern const char(name)[] __attribute__((visibility("hidden")))

/* Python's PyMethodDef, for a function that takes a tuple of arguments. */
struct python_function {
    const char *name;
    void *(*call)(void *unused, void *arguments);
    int flags; /* always PYTHON_TAKES_TUPLE */
    const char *doc;
};
enum { PYTHON_TAKES_TUPLE = 1 };

/* PyArg_ParseTuple and Py_BuildValue, for such a function. python_run sets them. */
extern int (*python_parse)(void *arguments, const char *format, ...);
extern void *(*python_build)(const char *format, ...);

/* Runs python.py and `script` for a library that is being loaded, and then calls the script's
 * function `install` with these one or two functions. It does nothing unless the calling thread
 * holds the interpreter's lock, as it does while it imports a module. */
void python_run(const char *script, const struct loaded *own,
                const struct python_function *functions, size_t count);
/* The same with one function, `fit(RUNTIME, asked)`, which returns the count that the pool gets. */
void python_run_to_fit(const char *script, const struct loaded *own);

/* Whether python_is_running works, as it does from Python 3.9. Call this first. */
bool python_can_see_frames(void);
/* Whether the calling thread's innermost Python function is this one. It must hold the lock. */
bool python_is_running(const char *module, const char *function);
