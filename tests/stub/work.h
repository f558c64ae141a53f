/* The stub's clock and its unit of computation. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline int64_t work_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline void work_sleep(int64_t microseconds) {
    struct timespec time = {microseconds / 1000000, microseconds % 1000000 * 1000};
    nanosleep(&time, NULL);
}

/* A dependent chain that cannot be skipped or vectorised. A unit is about a microsecond. */
static inline uint64_t work_compute(uint64_t value, int64_t units) {
    for (int64_t i = 0; i < units * 500; i++) {
        value = (value ^ value >> 29) * UINT64_C(0xbf58476d1ce4e5b9) + 1;
        __asm__ volatile("" : "+r"(value));
    }
    return value;
}
