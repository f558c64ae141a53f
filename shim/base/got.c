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

struct importer got_definer(void *scope, const char *name) {
    struct object object;
    objects_find(&object, (uintptr_t)real_lookup(scope, name, NULL));
    return (struct importer){object.map, scope};
}

/* A walk over an object's slots: first those that are bound at load, then the lazy ones. */
struct slots {
    struct object object;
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
    const struct object *object = &slots->object;
    bool lazy = kind == LAZY_SLOT;
    const Elf64_Rela *table = objects_table(object, lazy ? DT_JMPREL : DT_RELA);
    slots->kind = kind;
    slots->next = slots->end = NULL;
    if (!table || !slots->symbols || !slots->strings)
        return;
    /* The relative relocations come first, and PyTorch has hundreds of thousands. */
    slots->next = table + (lazy ? 0 : objects_value(object, DT_RELACOUNT));
    slots->end = table + objects_value(object, lazy ? DT_PLTRELSZ : DT_RELASZ) / sizeof *table;
}

static struct slots slots_of(const struct link_map *map) {
    struct slots slots = {0};
    objects_find(&slots.object, (uintptr_t)map->l_ld);
    slots.symbols = objects_table(&slots.object, DT_SYMTAB);
    slots.strings = objects_table(&slots.object, DT_STRTAB);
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
            slots->address = (void **)(slots->object.base + it->r_offset);
            slots->symbol = &slots->symbols[ELF64_R_SYM(it->r_info)];
            slots->name = slots->strings + slots->symbol->st_name;
            return true;
        }
    }
    return false;
}

void **got_slot(struct importer importer, const char *name) {
    for (struct slots slots = slots_of(importer.map); next_slot(&slots);)
        if (!strcmp(slots.name, name))
            return slots.address;
    return NULL;
}

/* A lazy slot that has not been called yet points into the object's own PLT, and the first call
 * would overwrite it. If the global scope and the object's own disagree on the definition, only the
 * loader knows which it would take. */
static void *lazy_target(struct importer importer, const char *name, void *bound) {
    void *global = real_lookup(RTLD_DEFAULT, name, NULL);
    void *own = real_lookup(importer.scope, name, NULL);
    if (bound == global || bound == own)
        return bound;
    return !global ? own : !own || own == global ? global : NULL;
}

/* Two threads must not change one page's protection at once. The lock holds the pid, so that it is
 * free in a forked child. */
static bool write_read_only_slot(void **slot, void *value, uintptr_t page) {
    static _Atomic pid_t writer;
    for (pid_t pid = kernel_pid(); atomic_exchange(&writer, pid) == pid;)
        kernel_nap(100000);
    bool writable = !KERNEL(SYS_mprotect, page, sizeof *slot, PROT_READ | PROT_WRITE);
    if (writable) {
        __atomic_store_n(slot, value, __ATOMIC_RELEASE);
        KERNEL(SYS_mprotect, page, sizeof *slot, PROT_READ);
    }
    writer = 0;
    return writable;
}

bool got_write(void **slot, void *value) {
    uintptr_t address = (uintptr_t)slot, page_size = (uintptr_t)getpagesize();
    struct object object;
    objects_find(&object, address);
    const Elf64_Phdr *part = objects_segment(&object, PT_LOAD, address);
    if (!part || !(part->p_flags & PF_W))
        return false;
    /* The loader rounds both ends of this segment down to a page. */
    if (objects_segment(&object, PT_GNU_RELRO, address | (page_size - 1)))
        return write_read_only_slot(slot, value, address & -page_size);
    __atomic_store_n(slot, value, __ATOMIC_RELEASE);
    return true;
}

static bool rewrite_slot(struct importer importer, const struct slots *slot,
                         const struct got_rewrite *rewrite) {
    void *target = __atomic_load_n(slot->address, __ATOMIC_ACQUIRE);
    if (target && slot->kind == LAZY_SLOT &&
        objects_segment(&slot->object, PT_LOAD, (uintptr_t)target))
        target = lazy_target(importer, slot->name, target);
    /* A program that is not position-independent gives its own PLT entry as an import's address. */
    bool is_own_entry = slot->symbol->st_shndx == SHN_UNDEF &&
                        objects_segment(&slot->object, PT_LOAD, (uintptr_t)target);
    if (!target || is_own_entry || !objects_is_code(target))
        return false;
    void *replacement = rewrite->replace(slot->name, target, rewrite->context);
    return replacement && (replacement == target || got_write(slot->address, replacement));
}

bool got_rewrite(struct importer importer, const struct got_rewrite *rewrite) {
    bool any = false;
    for (struct slots slots = slots_of(importer.map); next_slot(&slots);)
        if ((!rewrite->imports_only || slots.symbol->st_shndx == SHN_UNDEF) &&
            rewrite->wants(slots.name, rewrite->context))
            any |= rewrite_slot(importer, &slots, rewrite);
    return any;
}
