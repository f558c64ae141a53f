/* Wraps the pointers to launch functions that a program obtains, and to the functions that hand out
 * such pointers. */
#pragma once

#include "shim/base/got.h"

/* Whether pointers_wrap has anything to do for this name. */
bool pointers_know(const char *name);
/* What to hand out in place of `real`, which a look-up of a known `name` found. */
void *pointers_wrap(const char *name, void *real);

/* Whether the scope of a handle has launch functions. Calls the loader. */
bool pointers_may_be_in(void *scope);
/* Wraps those in an object's GOT that libplace does not export. Calls the loader, and is slow for a
 * large object. */
void pointers_wrap_imports(struct importer object);
