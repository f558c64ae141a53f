/* Built three times, as a chain of libraries. The constructor of the lowest one opens a plug-in,
 * and that of the middle one must not run before it has returned. */
#include <dlfcn.h>
#include <stdlib.h>

#if defined(LOWEST)
int is_ready;

__attribute__((constructor)) static void open_plugin(void) {
    is_ready = dlsym(dlopen("libBrokenLocale.so.1", RTLD_NOW), "malloc") != NULL;
}
#elif defined(MIDDLE)
extern int is_ready;

__attribute__((constructor)) static void check(void) {
    if (!is_ready)
        abort();
}
#endif
