/* System calls that go round the C library. They pass through no hook, whether ours or another
 * library's, they are no cancellation points, and they leave errno alone. */
#pragma once

#include <sys/syscall.h>

/* Returns the call's result, or -errno. It is written in system_call.S. */
long system_call(long number, long a, long b, long c, long d, long e, long f);

/* KERNEL(SYS_name, arguments...) takes up to six arguments of any integer or pointer type. */
#define KERNEL_CALL_(number, a, b, c, d, e, f, ...)                                                \
    system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define KERNEL(...) KERNEL_CALL_(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
