/* Prepares this process's environment so that a command it starts runs under the library. */
#pragma once

#include <stdbool.h>

/* Exits if a PLACE_ variable is wrong, and warns if `command` will not take a preload. */
void preload_check(const char *command);
/* The path of the libplace.so that is installed or built beside placectl. Exits if there is none.
 */
char *preload_find_library(void);
/* Adds the gate of the library that is installed beside placectl to LD_PRELOAD, and the option
 * that lets AddressSanitizer start behind it to ASAN_OPTIONS. */
void preload_add_library(void);
bool preload_has_cpus_variable(void);
/* Sets PLACE_DEFAULT to auto, if it is unset or blank. The variables that it stands for are left
 * unset, so that the library can tell which of them the user named. */
void preload_default_to_auto(void);
void preload_remove_variables(void);
