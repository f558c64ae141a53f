#include "shim/gpu/pointers.h"

#include "shim/base/log.h"
#include "shim/base/objects.h"
#include "shim/base/real.h"
#include "shim/core/start.h"
#include "shim/gpu/routes.h"
#include "shim/gpu/table.h"

#define NAME(name) #name,
#define NAME_WITHOUT_VERSION(name, version) #name,
static const char *const exported[] = {GPU_EXPORTED(NAME_WITHOUT_VERSION) NULL};
static const char *const imported[] = {GPU_IMPORTED(NAME) NULL};
static const char *const by_argument[] = {GPU_LOOKUPS_BY_ARGUMENT(NAME) NULL};
static const char *const by_result[] = {GPU_LOOKUPS_BY_RESULT(NAME) NULL};

/* Not strcmp, which a sanitizer that is still starting intercepts. */
BARE static bool is_among(const char *name, const char *const *names) {
    for (; *names; names++) {
        const char *a = name, *b = *names;
        while (*a && *a == *b)
            a++, b++;
        if (*a == *b)
            return true;
    }
    return false;
}

BARE static bool is_not_exported(const char *name) {
    return is_among(name, imported) || is_among(name, by_argument) || is_among(name, by_result);
}

BARE bool pointers_know(const char *name) {
    return is_not_exported(name) || is_among(name, exported);
}

/* cuGetProcAddress has four arguments before CUDA 12 and five since. Passing on a fifth that is not
 * there does no harm. */
typedef int argument_lookup(const char *name, void **address, int version, uint64_t flags,
                            void *status);
typedef void *result_lookup(void *handle, const char *name);

enum { LOOKUP_LIMIT = 8 };
static struct route lookup_routes[LOOKUP_LIMIT];

#define LOOKUPS(index)                                                                             \
    static int by_argument_##index(const char *name, void **address, int version, uint64_t flags,  \
                                   void *status) {                                                 \
        argument_lookup *real = (argument_lookup *)lookup_routes[index].target;                    \
        int result = real(name, address, version, flags, status);                                  \
        if (!result && name && address && pointers_know(name))                                     \
            *address = pointers_wrap(name, *address);                                              \
        return result;                                                                             \
    }                                                                                              \
    static void *by_result_##index(void *handle, const char *name) {                               \
        void *address = ((result_lookup *)lookup_routes[index].target)(handle, name);              \
        return name && pointers_know(name) ? pointers_wrap(name, address) : address;               \
    }
#define EACH_LOOKUP(ROW) ROW(0) ROW(1) ROW(2) ROW(3) ROW(4) ROW(5) ROW(6) ROW(7)
#define BOTH_KINDS(index) {(void *)by_argument_##index, (void *)by_result_##index},
EACH_LOOKUP(LOOKUPS)
static void *const lookups[LOOKUP_LIMIT][2] = {EACH_LOOKUP(BOTH_KINDS)};

static void *lookup_to(void *real, bool returns_pointer) {
    int index = routes_find(lookup_routes, LOOKUP_LIMIT, real);
    return index < 0 ? NULL : lookups[index][returns_pointer];
}

/* Loaders such as volk have a variable with the name of each function. */
void *pointers_wrap(const char *name, void *real) {
    if (!real || !start_library() || objects_is_ours(real) || !objects_is_code(real))
        return real;
    bool returns_pointer = is_among(name, by_result);
    void *wrapper = returns_pointer || is_among(name, by_argument)
                        ? lookup_to(real, returns_pointer)
                        : routes_thunk_to(real);
    if (!wrapper) {
        log_warn_once("too many GPU entry points; launches through further ones are not seen");
        return real;
    }
    log_debug("watching %s", name);
    return wrapper;
}

bool pointers_may_be_in(void *scope) {
    static const char *const apis[] = {GPU_APIS(NAME) NULL};
    for (const char *const *name = apis; *name; name++)
        if (real_lookup(scope, *name, NULL))
            return true;
    return false;
}

static bool wrap_import(const struct got_entry *slot, void *unused) {
    (void)unused;
    void *target = slot->is_import && is_not_exported(slot->name) ? got_target(slot) : NULL;
    void *wrapper = pointers_wrap(slot->name, target);
    return wrapper != target && got_write(slot->address, wrapper);
}

void pointers_wrap_imports(struct importer object) {
    got_visit(object, NULL, wrap_import, NULL);
}
