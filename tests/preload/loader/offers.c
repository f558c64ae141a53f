/* Stands in for the runtimes and the GPU hooks. It notes the libraries that it is offered, and puts
 * two handlers on the test plugin's launch. */
#include "shim/base/objects.h"
#include "shim/base/real.h"
#include "shim/gpu/pointers.h"
#include "shim/gpu/routes.h"
#include "shim/hooks/opened.h"
#include "shim/runtimes/dispatch.h"

#include <string.h>

static char notes[256];
static void *launch;

static void note(const char *word) {
    snprintf(notes + strlen(notes), sizeof notes - strlen(notes), "%s ", word);
}

static void first(struct import_call *call) {
    note(call->target == launch ? "first" : "wrong target");
}

static void second(struct import_call *call) {
    note(call->target == launch ? "second" : "wrong target");
}

void dispatch_attach(struct importer offered) {
    struct object object;
    objects_find(&object, (uintptr_t)offered.map->l_ld);
    if (strstr(objects_name(&object), "plugin") || strstr(objects_name(&object), "libcuda."))
        note(objects_name(&object));
    if (objects_symbol(&object, "cuGraphLaunch"))
        launch = objects_symbol(&object, "cuGraphLaunch");
    for (int i = 0; i < 4 && objects_symbol(&object, "plugin_launch"); i++)
        imports_intercept(offered, "cuGraphLaunch", i % 2 ? second : first);
}

void dispatch_attach_urgently(struct importer offered) {
    (void)offered;
    note("urgently");
}

void dispatch_prune(void) {
    imports_prune();
}

bool pointers_may_be_in(void *scope) {
    (void)scope;
    return false;
}

void pointers_wrap_imports(struct importer object) {
    (void)object;
}

void routes_prune(void) {
}

/* Tells of an opened library, or with NULL of an unload. True if these are the notes since the last
 * call. */
EXPORT bool offers_are(void *handle, const char *expected);
bool offers_are(void *handle, const char *expected) {
    if (handle)
        opened_attach(handle);
    else
        opened_prune();
    bool same = !strcmp(notes, expected);
    if (!same)
        fprintf(stderr, "noted: %s\n", notes);
    *notes = '\0';
    return same;
}
