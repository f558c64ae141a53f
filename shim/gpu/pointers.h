/* Wraps the pointers to launch functions that a program obtains, and to the functions that hand out
 * such pointers. Lock-free. */
#pragma once

#include <stdbool.h>

/* Whether pointers_wrap has anything to do for this name. */
bool pointers_know(const char *name);
/* The same, for the names that libplace does not export. */
bool pointers_know_imported(const char *name);
/* What to hand out in place of `real`, which a look-up of a known `name` found. */
void *pointers_wrap(const char *name, void *real);
