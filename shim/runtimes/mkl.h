/* For the adapter of a runtime that has this BLAS inside it, and narrows it along with itself. */
#pragma once

#include "shim/runtimes/adapter.h"

/* Finds the functions that read and set the calling thread's count, as `user` would call them. Both
 * are NULL unless both are found. */
void mkl_find_counts(struct importer user, int (**get)(void), int (**set)(int));
/* Whether the user has asked the BLAS for results that repeat. */
bool mkl_is_repeatable(void);
