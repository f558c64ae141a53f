#include "shim/gpu/callers.h"

#include "shim/base/real.h"
#include "shim/gpu/pointers.h"
#include "shim/gpu/table.h"

static bool wants(const char *name, const void *unused) {
    (void)unused;
    return pointers_know_imported(name);
}

static void *wrap(const char *name, void *target, const void *unused) {
    (void)unused;
    return pointers_wrap(name, target);
}

void callers_attach(struct importer object) {
    got_rewrite(object, &(struct got_rewrite){wants, wrap, NULL, .imports_only = true});
}

bool callers_may_be_in(void *scope) {
#define NAME(name) #name,
    static const char *const apis[] = {GPU_APIS(NAME) NULL};
    for (const char *const *name = apis; *name; name++)
        if (real_lookup(scope, *name, NULL))
            return true;
    return false;
}
