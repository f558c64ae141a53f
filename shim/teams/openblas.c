/* OpenBLAS, as numpy and SciPy load it. Its count must not change while another thread is in a BLAS
 * call, so it is set once, when the library is first seen. */
#include "plan/base/text.h"
#include "shim/base/real.h"
#include "shim/teams/runtimes.h"
#include "shim/teams/team.h"

#include <stdatomic.h>

enum { COPY_LIMIT = 8, OPENBLAS_PTHREADS = 1 };

/* Python's wheels rename the functions, so that several copies can be loaded. */
static const char *const spellings[][2] = {
    {"", ""}, {"", "64_"}, {"scipy_", ""}, {"scipy_", "64_"}};

static void *look_up(void *scope, size_t spelling, const char *function) {
    char buffer[64];
    struct text name = TEXT(buffer);
    text_add(&name, "%sopenblas_%s%s", spellings[spelling][0], function, spellings[spelling][1]);
    return real_lookup(scope, buffer, NULL);
}

static bool is_first_sight(void *function) {
    static void *_Atomic copies[COPY_LIMIT];
    for (size_t i = 0; i < COPY_LIMIT; i++) {
        void *found = NULL;
        if (atomic_compare_exchange_strong(&copies[i], &found, function) || found == function)
            return !found;
    }
    return false;
}

void openblas_attach(struct importer opened) {
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        void (*set)(int) = (void (*)(int))look_up(opened.scope, i, "set_num_threads");
        if (!set || !is_first_sight((void *)set))
            continue;
        int (*get)(void) = (int (*)(void))look_up(opened.scope, i, "get_num_threads");
        int (*threading)(void) = (int (*)(void))look_up(opened.scope, i, "get_parallel");
        /* An OpenMP build would change the count of every other OpenMP user too. */
        if (!get || !threading || threading() != OPENBLAS_PTHREADS)
            continue;
        struct team team = {"OpenBLAS", .asked = get()};
        team_fit(&team);
        if (team.now < team.asked)
            set(team.now);
        team_report(&team);
    }
}
