/* Function names from an ELF file on disk. Unlike dladdr this takes no loader lock, and it sees
 * static functions too. */
#pragma once

#include "plan/base/text.h"

/* Adds the name of the function at `address` (as linked), or nothing. */
void symbols_find(struct text *name, const char *path, uint64_t address);
/* The same for a file's bytes, which may be anything. */
void symbols_search(struct text *name, const unsigned char *file, size_t size, uint64_t address);

struct symbol {
    uint64_t address, size;
};
/* A function as it was linked; its size is 0 if the file does not name it. */
struct symbol symbols_by_name(const char *path, const char *name);
