/* What the adapters of the BLAS libraries share: which routines get a width, and how to wrap them
 * without knowing their prototypes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether `name` is a BLAS or LAPACK routine that computes on several threads and is in common use.
 * It may have any of the prefixes and suffixes that the builds give it. */
bool blas_is_threaded_routine(const char *name);

/* Each such routine returns nothing or an integer. It takes at most 26 integers or pointers,
 * counting the lengths that Fortran adds for strings, and at most two floating-point numbers. Those
 * two are in registers of their own, so a wrapper with these parameters passes every argument on as
 * it came. It also copies some of its caller's stack that holds no argument, which does no harm. */
#define BLAS_EACH(ROW)                                                                             \
    ROW(a), ROW(b), ROW(c), ROW(d), ROW(e), ROW(f), ROW(g), ROW(h), ROW(i), ROW(j), ROW(k),        \
        ROW(l), ROW(m), ROW(n), ROW(o), ROW(p), ROW(q), ROW(r), ROW(s), ROW(t), ROW(u), ROW(v),    \
        ROW(w), ROW(x), ROW(y), ROW(z)
#define BLAS_PARAMETER(name) uintptr_t name
#define BLAS_ARGUMENT(name) name
#define BLAS_PARAMETERS BLAS_EACH(BLAS_PARAMETER), double alpha, double beta
#define BLAS_ARGUMENTS BLAS_EACH(BLAS_ARGUMENT), alpha, beta
typedef uintptr_t blas_routine(BLAS_PARAMETERS);
