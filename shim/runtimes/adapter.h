/* The whole contract between the library and the code that knows one runtime.
 *
 * A runtime has a row in plan/threads/runtime_list.h, which names its adapter. dispatch.c calls the
 * functions of `struct adapter` when something happens in the process. The adapter, in turn, calls
 * the core: shim/core/teams.h for a count or for waiting, and shim/core/calls.h for a width. It
 * never decides a number itself, and the core never calls an adapter.
 *
 * Every adapter keeps these rules:
 * - It acts only on a runtime that it recognises beyond doubt. If a symbol that it needs is
 * missing, it leaves the runtime alone.
 * - It attaches wholly or not at all. imports_intercept_all changes either all of its slots or
 * none, and whatever changes the runtime's behaviour is switched on only after that has succeeded.
 * - It tells the core of a lever only when it really holds it, since placectl goes by that.
 * - Its functions run on the engine's threads without our lock, and several may run at once. */
#pragma once

#include "shim/core/teams.h"
#include "shim/runtimes/imports.h"

#include <dlfcn.h>
#include <sched.h>

/* An object that is fully loaded, and whose constructors have run. */
struct loaded {
    struct importer importer;
    struct object object;
    enum runtime_id runtime; /* that it belongs to; RUNTIME_NONE for most objects */
};

/* Each field may be left out. */
struct adapter {
    /* An object belongs to the runtime if its name matches one of the row's `files`, or if it
     * exports this symbol. That finds a runtime which is linked statically into something else. */
    const char *symbol;
    /* While PLACE_THREADS and PLACE_WAIT are both off, no function below is called. An adapter that
     * sets this is called all the same, so that `placectl set` can switch its live levers on later.
     * Until then it must only watch. */
    bool watches_while_off;

    /* Called once for each object that belongs to the runtime, after those that it needs. */
    void (*attach)(const struct loaded *own);
    /* Called once for every other object, after those that it needs, whether or not the runtime has
     * been seen. It is for code that calls the runtime or has a copy of it. */
    void (*attach_other)(const struct loaded *other);
    /* If this is set, attach_other is also called by a second thread that finds the object while
     * the first is still attaching it. Set it if the object must not run before it is attached. */
    bool attaches_urgently;

    /* Returns the handler for calls of a function that the runtime exports, or NULL for none. The
     * handler is put into every other object that imports the function, and into what dlsym returns
     * for it. `caller` is the runtime that this other object belongs to. It is asked about many
     * names, so it should do no more than compare them. If a handler cannot be put in, the runtime
     * loses its width. */
    import_handler *(*intercept)(const char *name, enum runtime_id caller);

    /* A runtime may size its pool in its constructor, before `attach`. These two answer what it
     * asks there. The first returns the value for a variable that the row lists, or NULL for the
     * value in the environment. The second may narrow the mask that pthread_getaffinity_np returns.
     */
    const char *(*answer_variable)(enum runtime_id id, const struct object *asker,
                                   const char *name);
    void (*answer_mask)(const struct object *asker, cpu_set_t *mask, size_t size);

    /* Called after a dlclose that has unloaded something, to forget pointers into it. */
    void (*prune)(void);
};

#define RUNTIME(id, adapter_name, ...) extern const struct adapter adapter_name##_adapter;
#include "plan/threads/runtime_list.h"
#undef RUNTIME

/* The answer_variable of a runtime whose count comes from the first variable in its row. */
const char *adapter_answer_count(enum runtime_id id, const struct object *asker, const char *name);
/* Keeps an object loaded for good, for an adapter that holds a pointer into it. */
bool adapter_keep_loaded(const struct object *object);
/* Whether the object names a library of this runtime among those that it needs. */
bool adapter_needs(const struct object *object, enum runtime_id id);

/* One turn of a spin. */
static inline void adapter_pause(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("yield");
#endif
}
