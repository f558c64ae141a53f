/* Finds the process that the user means by a PID or a name. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum target_kind { TARGET_PLACED, TARGET_ANY };

/* A launcher or a server that is no engine itself leads to its one engine, and a line says so. With
 * TARGET_PLACED, only an engine under the library counts. Exits if `word` is NULL, names no
 * process, or names several. */
pid_t target_find(const char *word, enum target_kind kind);
/* The same, up to a 0, but a master with several workers leads to all of its processes that run
 * under the library. With `whole`, so does every process that `word` names. The caller frees them.
 */
pid_t *target_find_service(const char *word, bool whole);
