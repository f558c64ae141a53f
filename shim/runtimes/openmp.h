/* What the adapters of the OpenMP runtimes share. */
#pragma once

#include "shim/runtimes/adapter.h"

/* Whether the default count of an OpenMP runtime that is starting has to stay as it is. */
bool openmp_keeps_default(enum runtime_id id);
/* Whether libplace may set the runtime's waiting. If not, it records why. */
bool openmp_may_set_waiting(enum runtime_id id);
