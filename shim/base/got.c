#include "shim/base/got.h"

#include "shim/base/kernel.h"
#include "shim/base/objects.h"
#include "shim/base/real.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#if defined(__x86_64__)
enum { EAGER_SLOT = R_X86_64_GLOB_DAT, LAZY_SLOT = R_X86_64_JUMP_SLOT };
#else
enum { EAGER_SLOT = R_AARCH64_GLOB_DAT, LAZY_SLOT = R_AARCH64_JUMP_SLOT };
#endif

static const struct link_map *map_at(const void *address) {
    Dl_info info;
    void *map = NULL;
    if (address)
        dladdr1(address, &info, &map, RTLD_DL_LINKMAP);
    return map;
}

struct importer got_definer(void *scope, const char *name) {
    return (struct importer){map_at(real_lookup(scope, name, NULL)), scope};
}

static uintptr_t dynamic_value(const struct link_map *map, Elf64_Sxword tag) {
    for (const Elf64_Dyn *entry = map->l_ld; entry->d_tag; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* glibc relocates the addresses in a dynamic section only if that is writable. */
static const void *dynamic_table(const struct link_map *map, Elf64_Sxword tag) {
    uintptr_t value = dynamic_value(map, tag);
    return (const void *)(value && value < map->l_addr ? value + map->l_addr : value);
}

bool got_needed(struct importer importer, int index, struct importer *needed) {
    const char *strings = dynamic_table(importer.map, DT_STRTAB);
    for (const Elf64_Dyn *entry = importer.map->l_ld; strings && entry->d_tag; entry++) {
        if (entry->d_tag == DT_NEEDED && !index--) {
            const void *address = objects_by_file_name(strings + entry->d_un.d_val);
            *needed = (struct importer){map_at(address), importer.scope};
            return true;
        }
    }
    return false;
}

/* A walk over an object's slots: first those that are bound at load, then the lazy ones. */
struct slots {
    const struct link_map *map;
    const Elf64_Sym *symbols;
    const char *strings;
    const Elf64_Rela *next, *end;
    unsigned kind;
    /* The present slot. */
    void **address;
    const Elf64_Sym *symbol;
    const char *name;
};

static void choose_table(struct slots *slots, unsigned kind) {
    const struct link_map *map = slots->map;
    bool lazy = kind == LAZY_SLOT;
    const Elf64_Rela *table = dynamic_table(map, lazy ? DT_JMPREL : DT_RELA);
    slots->kind = kind;
    slots->next = slots->end = NULL;
    if (!table || !slots->symbols || !slots->strings)
        return;
    /* The relative relocations come first, and PyTorch has hundreds of thousands. */
    slots->next = table + (lazy ? 0 : dynamic_value(map, DT_RELACOUNT));
    slots->end = table + dynamic_value(map, lazy ? DT_PLTRELSZ : DT_RELASZ) / sizeof *table;
}

static struct slots slots_of(const struct link_map *map) {
    struct slots slots = {map, dynamic_table(map, DT_SYMTAB),
                          .strings = dynamic_table(map, DT_STRTAB)};
    choose_table(&slots, EAGER_SLOT);
    return slots;
}

static bool next_slot(struct slots *slots) {
    while (slots->next < slots->end || slots->kind == EAGER_SLOT) {
        if (slots->next >= slots->end) {
            choose_table(slots, LAZY_SLOT);
            continue;
        }
        const Elf64_Rela *it = slots->next++;
        if (ELF64_R_TYPE(it->r_info) == slots->kind && !it->r_addend) {
            slots->address = (void **)(slots->map->l_addr + it->r_offset);
            slots->symbol = &slots->symbols[ELF64_R_SYM(it->r_info)];
            slots->name = slots->strings + slots->symbol->st_name;
            return true;
        }
    }
    return false;
}

bool got_has(struct importer importer, const char *name) {
    for (struct slots slots = slots_of(importer.map); next_slot(&slots);)
        if (!strcmp(slots.name, name))
            return true;
    return false;
}

static bool lies_in(struct importer importer, const void *address) {
    struct object holder;
    return objects_find(&holder, (uintptr_t)address) && holder.base == importer.map->l_addr;
}

/* A lazy slot that has not been called yet points into the object's own PLT, and the first call
 * would overwrite it. If the global scope and the object's own disagree on the definition, only the
 * loader knows which it would take. */
static void *lazy_target(struct importer importer, const char *name, void *bound) {
    if (!lies_in(importer, bound))
        return bound;
    void *global = real_lookup(RTLD_DEFAULT, name, NULL);
    void *own = real_lookup(importer.scope, name, NULL);
    if (bound == global || bound == own)
        return bound;
    return !global ? own : !own || own == global ? global : NULL;
}

/* Two threads must not change one page's protection at once. The wait has a limit because a forked
 * child may inherit the flag while it is set. */
static bool write_read_only_slot(void **slot, void *value) {
    static atomic_bool writing;
    for (int naps = 0; atomic_exchange(&writing, true); naps++) {
        if (naps == 1000)
            return false;
        kernel_nap(100000);
    }
    uintptr_t page_size = (uintptr_t)getpagesize(), page = (uintptr_t)slot & -page_size;
    bool writable = !KERNEL(SYS_mprotect, page, page_size, PROT_READ | PROT_WRITE);
    if (writable) {
        __atomic_store_n(slot, value, __ATOMIC_RELEASE);
        KERNEL(SYS_mprotect, page, page_size, PROT_READ);
    }
    writing = false;
    return writable;
}

static bool rewrite_slot(struct importer importer, const struct slots *slot,
                         const struct got_rewrite *rewrite) {
    void *bound = __atomic_load_n(slot->address, __ATOMIC_ACQUIRE);
    void *target =
        bound && slot->kind == LAZY_SLOT ? lazy_target(importer, slot->name, bound) : bound;
    /* A program that is not position-independent gives its own PLT entry as an import's address. */
    bool is_own_entry = slot->symbol->st_shndx == SHN_UNDEF && lies_in(importer, target);
    if (!target || is_own_entry || !objects_is_code(target))
        return false;
    void *replacement = rewrite->replace(slot->name, target, rewrite->context);
    if (!replacement || replacement == target)
        return replacement;
    if (objects_is_relro(slot->address))
        return write_read_only_slot(slot->address, replacement);
    __atomic_store_n(slot->address, replacement, __ATOMIC_RELEASE);
    return true;
}

bool got_rewrite(struct importer importer, const struct got_rewrite *rewrite) {
    bool any = false;
    for (struct slots slots = slots_of(importer.map); next_slot(&slots);)
        if ((!rewrite->imports_only || slots.symbol->st_shndx == SHN_UNDEF) &&
            rewrite->wants(slots.name, rewrite->context))
            any |= rewrite_slot(importer, &slots, rewrite);
    return any;
}
