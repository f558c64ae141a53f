/* An engine's threads as a table that fits the terminal. */
#pragma once

#include "shim/ctl/process/engine.h"

/* With `fold`, threads that are alike share a row. */
void thread_table_print(const struct engine *engine, bool fold);
