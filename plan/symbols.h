/* Function names from an ELF file on disk. Unlike dladdr this takes no loader lock, and it sees
 * static functions too. */
#pragma once

#include "plan/text.h"

/* Adds the name of the function at `address` (as linked), or nothing. */
void symbols_find(struct text *name, const char *path, uint64_t address);
/* The same for a file's bytes, which may be anything. */
void symbols_search(struct text *name, const unsigned char *file, size_t size, uint64_t address);
