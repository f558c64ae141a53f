#include "plan/base/mem.h"

#include <sys/mman.h>

void *mem_alloc(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    /* Under mlockall(MCL_FUTURE) it would count against the program's RLIMIT_MEMLOCK. */
    munlock(memory, size);
    /* A transparent huge page would make 2 MiB resident at the first touch. */
    if (size >= (size_t)1 << 20)
        madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

void mem_free(void *memory, size_t size) {
    if (memory)
        munmap(memory, size);
}

static void swap(char *left, char *right, size_t size) {
    for (size_t i = 0; i < size; i++) {
        char byte = left[i];
        left[i] = right[i];
        right[i] = byte;
    }
}

void mem_sort(void *items, size_t count, size_t size,
              int (*compare)(const void *, const void *, const void *), const void *context) {
    for (size_t gap = count; gap > 1;) {
        gap = gap < 5 ? 1 : gap * 5 / 11;
        for (size_t i = gap; i < count; i++)
            for (size_t at = i; at >= gap; at -= gap) {
                char *right = (char *)items + at * size, *left = right - gap * size;
                if (compare(left, right, context) <= 0)
                    break;
                swap(left, right, size);
            }
    }
}
