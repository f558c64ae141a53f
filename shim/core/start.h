/* How the library starts: at load or from the first hook to be called, and again in a forked child.
 */
#pragma once

#include <stdbool.h>

/* Whether the library has work in this process. Every hook calls this first, since other libraries'
 * constructors call hooks before ours has run. */
bool start_library(void);
/* The same from our constructor, after which a thread of our own may be started. */
bool start_in_constructor(void);
