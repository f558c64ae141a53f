#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

/* The input as a string, in a block of just its size. The caller frees it. */
static inline char *fuzz_string(const uint8_t *data, size_t size) {
    return strndup((const char *)data, size);
}
