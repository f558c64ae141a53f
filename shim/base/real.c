#include "shim/base/real.h"

#include "shim/base/objects.h"

#if defined(__x86_64__)
#define DLSYM_VERSION "GLIBC_2.2.5"
#else
#define DLSYM_VERSION "GLIBC_2.17"
#endif

#define REAL_NAME(name) #name,
static const char *const names[] = {REAL_FUNCTIONS(REAL_NAME)};

/* No once-guard: racing threads store the same values, and pthread_once crashes a sanitizer that is
 * still starting. */
static void *_Atomic found[REAL_COUNT], *_Atomic libc_dlsym, *_Atomic next_dlsym;
static void *_Atomic outermost_create;
static _Atomic bool found_all;

/* Known when compiling, but for the weak references of the container image's build. */
BARE static bool is_linked(const void *function) {
    return function;
}

BARE void *real_lookup(void *handle, const char *name, const char *version) {
    if (!is_linked(dlvsym)) {
        void *next = NULL;
        objects_definitions(name, version, &next, 1);
        return next;
    }
    if (!libc_dlsym)
        libc_dlsym = dlvsym(RTLD_NEXT, "dlsym", DLSYM_VERSION);
    /* Volatile prevents a tail call, which would make RTLD_NEXT count from our caller. */
    void *volatile address =
        version ? dlvsym(handle, name, version) : ((__typeof__(&dlsym))libc_dlsym)(handle, name);
    return address;
}

/* A weak reference finds our dlsym even where there is no libdl. */
static void *find_nothing(void) {
    return NULL;
}

BARE void *real_next_dlsym(void) {
    if (!next_dlsym)
        next_dlsym =
            is_linked(dlvsym) ? real_lookup(RTLD_NEXT, "dlsym", NULL) : (void *)find_nothing;
    return next_dlsym;
}

void *real_lookup_next(void *handle, const char *name) {
    void *volatile address = ((__typeof__(&dlsym))real_next_dlsym())(handle, name);
    return address;
}

void *real_lookup_in_caller(const char *name, void *caller) {
    struct object object;
    void *scope = objects_find(&object, (uintptr_t)caller) && *object.path
                      ? dlopen(object.path, RTLD_LAZY | RTLD_NOLOAD)
                      : NULL;
    void *address = scope ? real_lookup_next(scope, name) : NULL;
    if (scope)
        REAL(dlclose)(scope);
    return address;
}

BARE void *real_known(enum real_function function) {
    return found[function];
}

BARE void *real_find(enum real_function function) {
    if (!found[function] && !found_all)
        found[function] = real_lookup(RTLD_NEXT, names[function], NULL);
    return found[function];
}

void *real_outermost_pthread_create(void) {
    return outermost_create;
}

bool real_find_all(void) {
    real_next_dlsym();
    for (int function = 0; function < REAL_COUNT; function++)
        real_find((enum real_function)function);
    void *outermost = real_lookup(RTLD_DEFAULT, "pthread_create", NULL);
    outermost_create = objects_is_ours(outermost) ? found[REAL_pthread_create] : outermost;
    found_all = true;
    if (is_linked(dlerror))
        dlerror();
    return is_linked(dlerror) && is_linked(pthread_join);
}
