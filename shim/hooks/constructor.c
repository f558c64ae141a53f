/* Runs when the program has been loaded, after the constructors of the libraries that it needs. */
#include "shim/core/own_thread.h"
#include "shim/core/start.h"
#include "shim/hooks/opened.h"

__attribute__((constructor)) static void construct(void) {
    if (!start_in_constructor())
        return;
    opened_attach_program();
    own_thread_adjust();
}
