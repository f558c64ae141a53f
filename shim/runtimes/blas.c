#include "shim/runtimes/blas.h"

#include "plan/base/text.h"

#include <string.h>

/* These are named without the letter for their type. A routine that is missing here still works: it
 * has the lasting limit or the program's count, and is not counted as in flight. */
static const char *const routines[] = {
    "gemm",  "gemv",  "symm",  "hemm",  "syrk",  "herk",  "syr2k", "trmm",  "trsm",
    "gesv",  "getrf", "getrs", "getri", "posv",  "potrf", "potrs", "sysv",  "sytrf",
    "trtri", "trtrs", "geqrf", "orgqr", "ungqr", "gelsd", "gesdd", "gesvd", "geev",
    "syev",  "heev",  "syevd", "heevd", "syevr", "heevr", NULL};

static const char *skip(const char *name, const char *prefix) {
    return text_starts(name, prefix) ? name + strlen(prefix) : name;
}

bool blas_is_threaded_routine(const char *name) {
    static const char *const suffixes[] = {"", "_", "64_", "_64", "_64_", NULL};
    name = skip(skip(name, "scipy_"), "cblas_");
    if (!*name || !strchr("sdcz", *name++))
        return false;
    for (const char *const *routine = routines; *routine; routine++)
        if (text_starts(name, *routine) && text_any_glob(suffixes, name + strlen(*routine)))
            return true;
    return false;
}
