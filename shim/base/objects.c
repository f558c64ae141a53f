#include "shim/base/objects.h"

#include "plan/base/text.h"
#include "shim/base/kernel.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>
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

#if __GLIBC_PREREQ(2, 35)
/* This takes no lock, so it works in a child that was forked while a thread of the program
 * had it. */
static bool find_holder(struct object *sought) {
    struct dl_find_object found;
    if (_dl_find_object((void *)sought->low, &found))
        return false;
    *sought = (struct object){found.dlfo_link_map->l_name, found.dlfo_link_map->l_addr,
                              (uintptr_t)found.dlfo_map_start, (uintptr_t)found.dlfo_map_end};
    return true;
}
#else
/* By segment: the gap between two of an object's, as in an old ld.so, may hold other objects. */
static int visit_holder(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct object *sought = context;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Phdr *part = &info->dlpi_phdr[i];
        uintptr_t low = info->dlpi_addr + part->p_vaddr;
        struct object object = {info->dlpi_name, info->dlpi_addr, low, low + part->p_memsz};
        if (part->p_type == PT_LOAD && holds(object, sought->low)) {
            *sought = object;
            return 1;
        }
    }
    return 0;
}

static bool find_holder(struct object *sought) {
    return walk(visit_holder, sought);
}
#endif

bool objects_find(struct object *object, uintptr_t address) {
    *object = (struct object){.path = "", .low = address, .high = address + 1};
    return find_holder(object);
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

static const void *find_table(const struct dl_phdr_info *info, Elf64_Sxword tag) {
    for (const Elf64_Phdr *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++) {
        if (part->p_type != PT_DYNAMIC)
            continue;
        for (const Elf64_Dyn *entry = (const Elf64_Dyn *)(info->dlpi_addr + part->p_vaddr);
             entry->d_tag; entry++) {
            /* glibc relocates some of these in place, and leaves others as offsets. */
            uintptr_t value = entry->d_un.d_ptr;
            if (entry->d_tag == tag)
                return (const void *)(holds(describe(info), value) ? value
                                                                   : value + info->dlpi_addr);
        }
    }
    return NULL;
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
    struct tables tables = {find_table(info, DT_SYMTAB),   find_table(info, DT_STRTAB),
                            find_table(info, DT_VERDEF),   find_table(info, DT_VERSYM),
                            find_table(info, DT_GNU_HASH), find_table(info, DT_HASH)};
    uint32_t index, end;
    for (find_candidates(&tables, search->name, &index, &end);
         tables.symbols && tables.strings && index < end; index++) {
        const Elf64_Sym *symbol = &tables.symbols[index];
        if (symbol->st_shndx == SHN_UNDEF ||
            strcmp(tables.strings + symbol->st_name, search->name) != 0 ||
            !has_version(&tables, index, search->version))
            continue;
        bool indirect = ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
        search->addresses[search->count++] =
            indirect ? NULL : (void *)(info->dlpi_addr + symbol->st_value);
        break;
    }
    return search->count == search->limit;
}

int objects_definitions(const char *name, const char *version, void **addresses, int limit) {
    struct search search = {
        .name = name, .version = version, .addresses = addresses, .limit = limit};
    walk(visit_definitions, &search);
    return search.count;
}
