#include "shim/base/objects.h"

#include "plan/base/text.h"
#include "shim/base/kernel.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* Neither side waits for ever: the other may be stuck behind a lock that the waiter holds. */
enum { NAP_NS = 50000, NAP_LIMIT = 4000 };

static atomic_int walkers, forks;
/* Another library's fork handler may start threads, and must not wait for its own fork. */
static _Thread_local bool forking;

void objects_begin_walk(void) {
    walkers++;
    for (int naps = 0; forks && !forking && naps < NAP_LIMIT; naps++) {
        walkers--;
        kernel_nap(NAP_NS);
        walkers++;
    }
}

void objects_end_walk(void) {
    walkers--;
}

void objects_before_fork(void) {
    forking = true;
    forks++;
    for (int naps = 0; walkers > 0 && naps < NAP_LIMIT; naps++)
        kernel_nap(NAP_NS);
}

void objects_after_fork(bool in_child) {
    forking = false;
    if (in_child)
        walkers = forks = 0;
    else
        forks--;
}

static int walk(int (*visit)(struct dl_phdr_info *, size_t, void *), void *context) {
    objects_begin_walk();
    int result = dl_iterate_phdr(visit, context);
    objects_end_walk();
    return result;
}

static struct object describe(const struct dl_phdr_info *info) {
    struct object object = {.path = info->dlpi_name, .base = info->dlpi_addr, .low = UINTPTR_MAX};
    for (const Elf64_Phdr *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++) {
        uintptr_t low = object.base + part->p_vaddr, high = low + part->p_memsz;
        if (part->p_type == PT_LOAD) {
            object.low = low < object.low ? low : object.low;
            object.high = high > object.high ? high : object.high;
        }
    }
    return object;
}

static bool holds(struct object object, uintptr_t address) {
    return address >= object.low && address < object.high;
}

/* glibc's _dl_find_object, which is there from 2.35 on, whichever release we were built for. */
struct found_object {
    uint64_t flags;
    uintptr_t start, end;
    const struct link_map *map;
    void *rest[8];
};
__attribute__((weak)) int find_object(uintptr_t address,
                                      struct found_object *found) __asm__("_dl_find_object");

/* Copies the entry after `at`, which is NULL at the end. The loader unlinks an entry before it
 * frees it, so the copy is good if the two still point at each other afterwards. */
static bool step(const struct link_map **at, struct link_map *copy) {
    const struct link_map *previous = *at;
    if (!(*at = copy->l_next))
        return true;
    *copy = **at;
    atomic_thread_fence(memory_order_acquire);
    return previous->l_next == *at && (*at)->l_prev == previous;
}

/* The object that starts closest below an address. */
static const struct link_map *find_in_list(uintptr_t address, struct link_map *closest) {
    enum { ATTEMPTS = 100 };
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        const struct link_map *at = _r_debug.r_map, *found = NULL;
        struct link_map copy = *at;
        do {
            if (!at)
                return found;
            if (copy.l_addr <= address && (!found || copy.l_addr > closest->l_addr))
                found = at, *closest = copy;
        } while (step(&at, &copy));
    }
    return NULL;
}

static bool adopt_segments(struct object *object, uintptr_t table, size_t count) {
    const Elf64_Phdr *parts = (const Elf64_Phdr *)table;
    for (size_t i = 0; i < count; i++) {
        if (parts[i].p_type == PT_DYNAMIC &&
            object->base + parts[i].p_vaddr == (uintptr_t)object->dynamic) {
            object->segments = parts;
            object->segment_count = count;
        }
    }
    return object->segments;
}

static void find_segments(struct object *object, uintptr_t start) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)start;
    if (object->map == _r_debug.r_map) {
        adopt_segments(object, getauxval(AT_PHDR), getauxval(AT_PHNUM));
    } else if ((find_object || kernel_can_read(start)) &&
               !memcmp(header->e_ident, ELFMAG, SELFMAG) && header->e_phoff == sizeof *header) {
        adopt_segments(object, start + header->e_phoff, header->e_phnum);
    }
}

const Elf64_Phdr *objects_segment(const struct object *object, uint32_t type, uintptr_t address) {
    for (size_t i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *part = &object->segments[i];
        if (part->p_type == type &&
            (!address || address - (object->base + part->p_vaddr) < part->p_memsz))
            return part;
    }
    return NULL;
}

bool objects_find(struct object *object, uintptr_t address) {
    *object = (struct object){.path = "", .low = address, .high = address + 1};
    struct found_object found = {0};
    struct link_map entry;
    if (!find_object && (found.map = find_in_list(address, &entry)))
        found.start = entry.l_addr;
    else if (find_object && !find_object(address, &found))
        entry = *found.map;
    else
        return false;
    struct object holder = {entry.l_name, entry.l_addr, found.start,
                            found.end,    found.map,    .dynamic = entry.l_ld};
    find_segments(&holder, found.start);
    if (!find_object) {
        const Elf64_Phdr *part = objects_segment(&holder, PT_LOAD, address);
        if (!part)
            return false;
        holder.low = holder.base + part->p_vaddr;
        holder.high = holder.low + part->p_memsz;
    }
    *object = holder;
    return true;
}

bool objects_is_ours(const void *address) {
    struct object object, ours;
    return objects_find(&object, (uintptr_t)address) && objects_find(&ours, (uintptr_t)&walkers) &&
           object.base == ours.base;
}

static int visit_data(struct dl_phdr_info *info, size_t size, void *address) {
    (void)size;
    for (const Elf64_Phdr *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++)
        if (part->p_type == PT_LOAD && !(part->p_flags & PF_X) &&
            (uintptr_t)address - (info->dlpi_addr + part->p_vaddr) < part->p_memsz)
            return 1;
    return 0;
}

bool objects_is_code(const void *address) {
    return !walk(visit_data, (void *)address);
}

static int visit_file_name(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct object *sought = context;
    if (strcmp(text_basename(info->dlpi_name), sought->path) != 0)
        return 0;
    *sought = describe(info);
    return 1;
}

const void *objects_by_file_name(const char *name) {
    struct object sought = {.path = text_basename(name)};
    return walk(visit_file_name, &sought) ? (const void *)sought.low : NULL;
}

/* The loader rounds both ends of the segment down to a page. */
static int visit_relro(struct dl_phdr_info *info, size_t size, void *address) {
    (void)size;
    uintptr_t page_mask = -(uintptr_t)getpagesize();
    for (const Elf64_Phdr *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++) {
        uintptr_t low = info->dlpi_addr + part->p_vaddr, high = low + part->p_memsz;
        if (part->p_type == PT_GNU_RELRO && (uintptr_t)address >= (low & page_mask) &&
            (uintptr_t)address < (high & page_mask))
            return 1;
    }
    return 0;
}

bool objects_is_relro(const void *address) {
    return walk(visit_relro, (void *)address);
}

static int visit_unloads(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    *(uint64_t *)context = info->dlpi_subs;
    return 1;
}

uint64_t objects_unloads(void) {
    uint64_t unloads = 0;
    walk(visit_unloads, &unloads);
    return unloads;
}

struct tables {
    const Elf64_Sym *symbols;
    const char *strings, *definitions;
    const uint16_t *versions;
    const uint32_t *gnu_hash, *hash;
};

uintptr_t objects_value(const struct object *object, Elf64_Sxword tag) {
    for (const Elf64_Dyn *entry = object->dynamic; entry && entry->d_tag; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* glibc relocates some of these in place, and leaves others as offsets. */
const void *objects_table(const struct object *object, Elf64_Sxword tag) {
    uintptr_t value = objects_value(object, tag);
    return (const void *)(value && value < object->base ? value + object->base : value);
}

const char *objects_name(const struct object *object) {
    uintptr_t soname = objects_value(object, DT_SONAME);
    return soname ? (const char *)objects_table(object, DT_STRTAB) + soname
                  : text_basename(object->path);
}

static bool has_version(const struct tables *tables, uint32_t index, const char *version) {
    enum { HIDDEN = 0x8000 };
    unsigned own = tables->versions ? tables->versions[index] : VER_NDX_GLOBAL;
    if (own <= VER_NDX_GLOBAL || !version || !tables->definitions)
        return !(own & HIDDEN);
    for (const char *at = tables->definitions;;) {
        const Elf64_Verdef *definition = (const Elf64_Verdef *)at;
        if (definition->vd_ndx == (own & ~(unsigned)HIDDEN))
            return !strcmp(tables->strings +
                               ((const Elf64_Verdaux *)(at + definition->vd_aux))->vda_name,
                           version);
        if (!definition->vd_next)
            return false;
        at += definition->vd_next;
    }
}

/* The symbols that may have `name`: its chain of the GNU hash table, or all of them. */
static void find_candidates(const struct tables *tables, const char *name, uint32_t *first,
                            uint32_t *end) {
    const uint32_t *header = tables->gnu_hash;
    *first = 0;
    *end = !header && tables->hash ? tables->hash[1] : 0;
    if (!header || !header[0])
        return;
    uint32_t hash = 5381;
    while (*name)
        hash = hash * 33 + (unsigned char)*name++;
    const uint32_t *buckets = header + 4 + (size_t)header[2] * 2, *chains = buckets + header[0];
    *first = *end = buckets[hash % header[0]];
    while (*first && !(chains[(*end)++ - header[1]] & 1))
        continue;
}

static const Elf64_Sym *find_symbol(const struct object *object, const char *name,
                                    const char *version) {
    struct tables tables = {objects_table(object, DT_SYMTAB),   objects_table(object, DT_STRTAB),
                            objects_table(object, DT_VERDEF),   objects_table(object, DT_VERSYM),
                            objects_table(object, DT_GNU_HASH), objects_table(object, DT_HASH)};
    uint32_t index, end;
    for (find_candidates(&tables, name, &index, &end);
         tables.symbols && tables.strings && index < end; index++) {
        const Elf64_Sym *symbol = &tables.symbols[index];
        if (symbol->st_shndx != SHN_UNDEF && !strcmp(tables.strings + symbol->st_name, name) &&
            has_version(&tables, index, version))
            return symbol;
    }
    return NULL;
}

static void *address_of(const struct object *object, const Elf64_Sym *symbol) {
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    return type == STT_GNU_IFUNC || type == STT_TLS ? NULL
                                                    : (void *)(object->base + symbol->st_value);
}

void *objects_symbol(const struct object *object, const char *name) {
    const Elf64_Sym *symbol = find_symbol(object, name, NULL);
    return symbol ? address_of(object, symbol) : NULL;
}

struct search {
    const char *name, *version;
    void **addresses;
    int count, limit;
    bool past_ours;
};

static int visit_definitions(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct search *search = context;
    if (!search->past_ours) {
        search->past_ours = holds(describe(info), (uintptr_t)&walkers);
        return 0;
    }
    struct object object;
    objects_find(&object, describe(info).low);
    const Elf64_Sym *symbol = find_symbol(&object, search->name, search->version);
    if (symbol)
        search->addresses[search->count++] = address_of(&object, symbol);
    return search->count == search->limit;
}

int objects_definitions(const char *name, const char *version, void **addresses, int limit) {
    struct search search = {
        .name = name, .version = version, .addresses = addresses, .limit = limit};
    walk(visit_definitions, &search);
    return search.count;
}
