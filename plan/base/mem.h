/* Memory and sorting that never call malloc: an allocator may be the very caller of a hook. */
#pragma once

#include <stddef.h>

/* Zeroed pages, resident only once touched. NULL when there are none. */
void *mem_alloc(size_t size);
void mem_free(void *memory, size_t size);

/* Shell sort. `compare` must order every pair, since equal items may change places. */
void mem_sort(void *items, size_t count, size_t size,
              int (*compare)(const void *, const void *, const void *context), const void *context);
