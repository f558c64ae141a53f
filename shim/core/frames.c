/* Finds a function's unwind information for our private copy of libgcc's unwinder. libgcc's own
 * search calls dl_iterate_phdr, unless it was built for glibc 2.35, and then it links with no older
 * one. The formats are those of the Linux Standard Base, "Exception Frames". */
#include "shim/base/objects.h"

#include <stddef.h>

/* The version, and the encodings of its three fields, as every linker writes them. */
enum { USUAL_FORMAT = 0x3b031b01 };

/* .eh_frame_hdr. The offsets count from its start, and the rows are sorted. */
struct frame_index {
    uint32_t format, frames, count;
    struct {
        int32_t function, entry;
    } rows[];
};

struct frame_entry {
    uint32_t length, common;
    int32_t function; /* from this field */
    int32_t size;
};

struct frame_bases {
    const void *text, *data, *function;
};

const void *frames_find(const char *code, struct frame_bases *bases) __asm__("_Unwind_Find_FDE");
const void *frames_find(const char *code, struct frame_bases *bases) {
    struct object object;
    objects_find(&object, (uintptr_t)code);
    const Elf64_Phdr *part = objects_segment(&object, PT_GNU_EH_FRAME, 0);
    if (!part)
        return NULL;
    const char *start = (const char *)(object.base + part->p_vaddr);
    const struct frame_index *index = (const struct frame_index *)start;
    if (index->format != USUAL_FORMAT || !index->count)
        return NULL;
    uint32_t low = 0;
    for (uint32_t high = index->count; high - low > 1;) {
        uint32_t middle = low + (high - low) / 2;
        if (code < start + index->rows[middle].function)
            high = middle;
        else
            low = middle;
    }
    const char *function = start + index->rows[low].function;
    const struct frame_entry *entry = (const struct frame_entry *)(start + index->rows[low].entry);
    *bases = (struct frame_bases){.function = function};
    bool is_usual = (const char *)&entry->function + entry->function == function;
    return is_usual && code >= function && code - function < entry->size ? entry : NULL;
}
