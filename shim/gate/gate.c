/* LD_PRELOAD reaches every child, and a musl program that is given libplace.so exits at once. So
 * LD_PRELOAD names this library, which needs nothing and has libplace.so as an auxiliary filter.
 * glibc loads such a filter ahead of the gate, or passes over it in silence if it cannot. musl
 * knows no filters. */
#include "shim/gate/gate.h"

/* This serves a program whose parent has replaced ASAN_OPTIONS. That variable in turn serves a
 * program that defines this function itself. */
__attribute__((visibility("default"))) const char *__asan_default_options(void);
const char *__asan_default_options(void) {
    return GATE_ASAN_OPTION;
}
