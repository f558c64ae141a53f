/* Calls the function NAME with zeros for arguments, on a real loader that has no device. Prints its
 * result and this thread's CPUs. With LIBRARY it takes the function from there by dlsym. */
#include "tests/gpu/print_mask.h"

#include <dlfcn.h>

#define QUOTED(name) #name
#define STRING(name) QUOTED(name)
#ifndef NAME
#define NAME hipModuleLaunchKernel
#endif

typedef int launch(long, long, long, long, long, long, long, long, long, long, long, long, long,
                   long);
launch NAME;

int main(void) {
#ifdef LIBRARY
    int result = ((launch *)dlsym(dlopen(STRING(LIBRARY), RTLD_NOW), STRING(NAME)))(
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
#else
    int result = NAME(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
#endif
    printf("result %d\n", result);
    return print_mask();
}
