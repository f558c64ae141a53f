/* Points the GOT slots of objects that call a launch function, by a name which libplace does not
 * export, at our thunks. Call without the lock. */
#pragma once

#include "shim/base/got.h"

/* Whether the scope of a handle has such functions. Changes dlerror. */
bool callers_may_be_in(void *scope);
/* Reads all of the object's imports, which is slow in a large one. Changes dlerror. */
void callers_attach(struct importer object);
