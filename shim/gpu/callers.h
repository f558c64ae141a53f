/* Finds the objects that call a launch function by a name which libplace does not export, and
 * points their GOT slots at our thunks. Call without the lock. */
#pragma once

#include "shim/base/got.h"

/* Looks in the program or an opened library, and in all that it needs. Changes dlerror. */
void callers_attach(struct importer opened);
/* After an unload. */
void callers_forget(void);
