/* In place of stalls.c where the build had no clang or no libbpf headers. */
#include "shim/ctl/trace/stalls.h"

const char *stalls_open(stall_handler *handler, void *context) {
    (void)handler, (void)context;
    return "this placectl was built without libbpf; install clang and libbpf-dev, and build again";
}

void stalls_watch(int tid, bool watched) {
    (void)tid, (void)watched;
}

void stalls_drain(void) {
}

uint64_t stalls_close(void) {
    return 0;
}
