#include "plan/base/mem.h"

#include <stdbool.h>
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

struct heap {
    char *items;
    size_t size;
    int (*compare)(const void *, const void *, const void *);
    const void *context;
};

static bool less(const struct heap *heap, size_t a, size_t b) {
    return heap->compare(heap->items + a * heap->size, heap->items + b * heap->size,
                         heap->context) < 0;
}

static void swap(const struct heap *heap, size_t a, size_t b) {
    char *left = heap->items + a * heap->size, *right = heap->items + b * heap->size;
    for (size_t i = 0; i < heap->size; i++) {
        char byte = left[i];
        left[i] = right[i];
        right[i] = byte;
    }
}

static void sink(const struct heap *heap, size_t root, size_t count) {
    for (size_t child; (child = 2 * root + 1) < count; root = child) {
        if (child + 1 < count && less(heap, child, child + 1))
            child++;
        if (!less(heap, root, child))
            return;
        swap(heap, root, child);
    }
}

void mem_sort(void *items, size_t count, size_t size,
              int (*compare)(const void *, const void *, const void *), const void *context) {
    struct heap heap = {items, size, compare, context};
    for (size_t root = count / 2; root-- > 0;)
        sink(&heap, root, count);
    while (count > 1) {
        swap(&heap, 0, --count);
        sink(&heap, 0, count);
    }
}
