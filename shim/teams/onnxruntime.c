/* ONNX Runtime. A session's pool is fixed when the session is made. Where the program gives no
 * count, recent releases read ORT_INTRA_OP_NUM_THREADS, and else take one thread for each core of
 * the machine. We answer that one getenv; the environment itself is not changed. */
#include "plan/base/text.h"
#include "shim/teams/runtimes.h"
#include "shim/teams/team.h"

#include <stdlib.h>
#include <string.h>

static char *get_count(const char *name) {
    static _Thread_local char buffer[12];
    char *given = getenv(name);
    if ((given && *given) || !team_machine_cores())
        return given;
    struct team team = {"ONNX Runtime", .asked = team_machine_cores()};
    team_fit(&team);
    team_report(&team);
    if (team.now == team.asked)
        return given;
    struct text count = TEXT(buffer);
    text_add(&count, "%d", team.now);
    return buffer;
}

static void before_getenv(struct import_call *call) {
    if (!strcmp((const char *)call->arguments[0], "ORT_INTRA_OP_NUM_THREADS"))
        call->target = (void *)get_count;
}

void onnxruntime_attach(struct importer opened) {
    struct importer runtime = got_definer(opened.scope, "OrtGetApiBase");
    if (!runtime.map)
        runtime = got_definer(opened.scope, "PyInit_onnxruntime_pybind11_state");
    if (runtime.map)
        imports_intercept(runtime, "getenv", before_getenv);
}
