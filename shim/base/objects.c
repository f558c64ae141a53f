#include "shim/base/objects.h"

#include "plan/base/text.h"
#include "shim/base/kernel.h"

#include <stdatomic.h>
#include <stddef.h>
#include <string.h>
#include <sys/auxv.h>

/* glibc's _dl_find_object, which is there from 2.35 on, whichever release we were built for. */
struct found_object {
    uint64_t flags;
    uintptr_t start, end;
    const struct link_map *map;
    void *rest[8];
};
__attribute__((weak)) int find_object(uintptr_t address,
                                      struct found_object *found) __asm__("_dl_find_object");

/* Calls `visit` with a copy of each entry of the loader's list, until it returns true. The loader
 * unlinks an entry before it frees it, so a copy is good if the entry and the one before it still
 * point at each other afterwards. If they do not, the walk starts again. */
static void walk(bool (*visit)(const struct object *, void *), void *context) {
    enum { RESTART_LIMIT = 100 };
    struct object last = {0};
    const struct link_map *at = _r_debug.r_map;
    for (int restarts = 0; at && restarts < RESTART_LIMIT;) {
        struct link_map copy = *at;
        atomic_thread_fence(memory_order_acquire);
        if (last.map && (last.map->l_next != at || at->l_prev != last.map)) {
            last.map = NULL;
            at = _r_debug.r_map;
            restarts++;
            continue;
        }
        last = (struct object){copy.l_name, copy.l_addr, .map = at, .dynamic = copy.l_ld};
        if (visit(&last, context))
            return;
        at = copy.l_next;
    }
}

/* Keeps the object that starts closest below the address in `low`. */
static bool visit_closest(const struct object *object, void *context) {
    struct object *closest = context;
    uintptr_t address = closest->low;
    if (object->base <= address && (!closest->map || object->base > closest->base)) {
        *closest = *object;
        closest->low = address;
    }
    return false;
}

/* The headers are the object's own if they name its dynamic section. */
static void adopt_segments(struct object *object, uintptr_t table, size_t count) {
    const Elf64_Phdr *parts = (const Elf64_Phdr *)table;
    for (size_t i = 0; i < count; i++) {
        if (parts[i].p_type == PT_DYNAMIC &&
            object->base + parts[i].p_vaddr == (uintptr_t)object->dynamic) {
            object->segments = parts;
            object->segment_count = count;
        }
    }
}

/* Without _dl_find_object, `start` is a guess. */
static void find_segments(struct object *object, uintptr_t start) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)start;
    if (object->map == _r_debug.r_map)
        adopt_segments(object, getauxval(AT_PHDR), getauxval(AT_PHNUM));
    else if ((find_object || kernel_is_nonzero(start)) &&
             !memcmp(header->e_ident, ELFMAG, SELFMAG) && header->e_phoff == sizeof *header)
        adopt_segments(object, start + header->e_phoff, header->e_phnum);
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

static bool ask_glibc(struct object *object, uintptr_t address) {
    struct found_object found;
    if (find_object(address, &found))
        return false;
    *object = (struct object){found.map->l_name, found.map->l_addr, found.start,
                              found.end,         found.map,         .dynamic = found.map->l_ld};
    find_segments(object, found.start);
    return true;
}

/* By segment: the gap between two of an object's, as in an old ld.so, may hold other objects. */
static bool search_list(struct object *object, uintptr_t address) {
    struct object closest = {.low = address};
    walk(visit_closest, &closest);
    find_segments(&closest, closest.base);
    const Elf64_Phdr *part = address ? objects_segment(&closest, PT_LOAD, address) : NULL;
    if (part) {
        *object = closest;
        object->low = closest.base + part->p_vaddr;
        object->high = object->low + part->p_memsz;
    }
    return part;
}

bool objects_find(struct object *object, uintptr_t address) {
    *object = (struct object){.path = "", .low = address, .high = address + 1};
    return find_object ? ask_glibc(object, address) : search_list(object, address);
}

bool objects_is_ours(const void *address) {
    struct object object;
    return objects_find(&object, (uintptr_t)address) && object.dynamic == _DYNAMIC;
}

bool objects_is_code(const void *address) {
    struct object object;
    if (!objects_find(&object, (uintptr_t)address))
        return true;
    const Elf64_Phdr *part = objects_segment(&object, PT_LOAD, (uintptr_t)address);
    return part && part->p_flags & PF_X;
}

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

static bool has_version(const struct object *object, uint32_t index, const char *version) {
    enum { HIDDEN = 0x8000 };
    const uint16_t *versions = objects_table(object, DT_VERSYM);
    const char *at = objects_table(object, DT_VERDEF), *strings = objects_table(object, DT_STRTAB);
    unsigned own = versions ? versions[index] : VER_NDX_GLOBAL;
    if (own <= VER_NDX_GLOBAL || !version || !at)
        return !(own & HIDDEN);
    for (const Elf64_Verdef *definition;; at += definition->vd_next) {
        definition = (const Elf64_Verdef *)at;
        if (definition->vd_ndx == (own & ~(unsigned)HIDDEN))
            return !strcmp(strings + ((const Elf64_Verdaux *)(at + definition->vd_aux))->vda_name,
                           version);
        if (!definition->vd_next)
            return false;
    }
}

/* The symbols that may have `name`: its chain of the GNU hash table, or all of them. */
static void find_candidates(const struct object *object, const char *name, uint32_t *first,
                            uint32_t *end) {
    const uint32_t *header = objects_table(object, DT_GNU_HASH);
    const uint32_t *old_header = header ? NULL : objects_table(object, DT_HASH);
    *first = 0;
    *end = old_header ? old_header[1] : 0;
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
    const Elf64_Sym *symbols = objects_table(object, DT_SYMTAB);
    const char *strings = objects_table(object, DT_STRTAB);
    uint32_t index, end;
    for (find_candidates(object, name, &index, &end); index < end; index++)
        if (symbols[index].st_shndx != SHN_UNDEF &&
            !strcmp(strings + symbols[index].st_name, name) && has_version(object, index, version))
            return &symbols[index];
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

/* Reading an object that is not known to stay, and dlclose, take turns. Neither waits for long: a
 * dlclose that takes longer is in a destructor, which may be waiting for the reader. */
enum { NAP_NS = 50000, READER_NAPS = 1000, UNLOAD_NAPS = 20000 };
static atomic_int readers, unloads;
static atomic_uint generation;
static _Thread_local int own_reads, own_unloads;

void objects_begin_reading(void) {
    if (own_reads++)
        return;
    readers++;
    for (int naps = 0; unloads && !own_unloads && naps < READER_NAPS; naps++) {
        readers--;
        kernel_nap(NAP_NS);
        readers++;
    }
}

void objects_end_reading(void) {
    if (!--own_reads)
        readers--;
}

static bool visit_hash(const struct object *object, void *hash) {
    *(uint64_t *)hash = *(uint64_t *)hash * 31 + (uintptr_t)object->dynamic;
    return false;
}

static uint64_t hash_list(void) {
    uint64_t hash = 0;
    walk(visit_hash, &hash);
    return hash;
}

void objects_walk(bool (*visit)(const struct object *, void *), void *context) {
    objects_begin_reading();
    walk(visit, context);
    objects_end_reading();
}

int objects_close(int (*unload)(void *), void *handle, bool *unloaded_any) {
    own_unloads++;
    unloads++;
    for (int naps = 0; readers > 0 && naps < UNLOAD_NAPS; naps++)
        kernel_nap(NAP_NS);
    uint64_t before = hash_list();
    int result = unload(handle);
    *unloaded_any = hash_list() != before;
    generation += *unloaded_any;
    unloads--;
    own_unloads--;
    return result;
}

unsigned objects_generation(void) {
    return generation;
}

void objects_forget(void) {
    readers = own_reads > 0;
    unloads = own_unloads;
}

uintptr_t objects_identity(uintptr_t address) {
    struct object object;
    objects_begin_reading();
    objects_find(&object, address);
    objects_end_reading();
    return (uintptr_t)object.dynamic;
}

/* A dlopen that fails unmaps its objects again. glibc finds them only once it cannot fail. */
static bool is_complete(const struct object *object) {
    struct found_object found;
    return !find_object || !find_object((uintptr_t)object->dynamic, &found);
}

static bool visit_path(const struct object *object, void *context) {
    struct object *sought = context;
    if (!strcmp(object->path, sought->path))
        sought->map = object->map;
    return sought->map;
}

static bool visit_name(const struct object *object, void *context) {
    struct object *sought = context;
    if (!strcmp(text_basename(object->path), sought->path) ||
        (is_complete(object) && !strcmp(objects_name(object), sought->path)))
        sought->map = object->map;
    return sought->map;
}

const struct link_map *objects_needed(const struct object *object, const Elf64_Dyn *entry) {
    const char *strings = entry->d_tag == DT_NEEDED ? objects_table(object, DT_STRTAB) : NULL;
    if (!strings)
        return NULL;
    struct object sought = {.path = strings + entry->d_un.d_val};
    objects_begin_reading();
    if (strchr(sought.path, '/'))
        walk(visit_path, &sought);
    sought.path = text_basename(sought.path);
    if (!sought.map)
        walk(visit_name, &sought);
    objects_end_reading();
    return sought.map;
}

struct search {
    const char *name, *version;
    void **addresses;
    int count, limit;
    bool past_ours;
};

static bool visit_definition(const struct object *object, void *context) {
    struct search *search = context;
    if (object->map == _r_debug.r_map)
        search->count = search->past_ours = 0;
    const Elf64_Sym *symbol = search->past_ours && is_complete(object)
                                  ? find_symbol(object, search->name, search->version)
                                  : NULL;
    if (symbol)
        search->addresses[search->count++] = address_of(object, symbol);
    search->past_ours |= object->dynamic == _DYNAMIC;
    return search->count == search->limit;
}

int objects_definitions(const char *name, const char *version, void **addresses, int limit) {
    struct search search = {name, version, addresses, .limit = limit};
    objects_begin_reading();
    walk(visit_definition, &search);
    objects_end_reading();
    return search.count;
}
