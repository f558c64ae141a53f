/* What placectl run and the container's starter give to the loader and to AddressSanitizer. */
#pragma once

/* The library that LD_PRELOAD names. It lies beside libplace.so. */
#define GATE_FILE "libplace-gate.so"

/* AddressSanitizer's shared runtime ends a program in which it is not the first library, lest
 * another one take over malloc. libplace does not, and passes each of its hooks on. */
#define GATE_ASAN_OPTION "verify_asan_link_order=0"
