/* Prepares this process's environment so that a command it starts runs under the library. */
#pragma once

#include <stdbool.h>

/* Exits if a PLACE_ variable is wrong, and warns if `command` will not take a preload. */
void preload_check(const char *command);
/* Adds the library that is installed beside placectl to LD_PRELOAD. */
void preload_add_library(void);
bool preload_has_cpus_variable(void);
/* Sets the unset ones of PLACE_THREADS, PLACE_WAIT and the _CPUS variables to auto, unless
 * PLACE_DEFAULT is set. */
void preload_default_to_auto(void);
void preload_remove_variables(void);
