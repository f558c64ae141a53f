/* How the library starts: at load, from the first hook to be called, and afresh in a forked child.
 */
#pragma once

#include <stdbool.h>

/* Whether the library has work in this process. Starts it if need be, since other libraries'
 * constructors call hooks before ours runs. */
bool start_is_active(void);
/* Whether our constructor has run, so that it is safe to start a thread. */
bool start_is_constructed(void);
/* Whether this process starts ranks, and divides the machine's CPUs among them. */
bool start_is_launcher(void);
/* The path of the program; empty if it is unknown. */
const char *start_executable(void);
