#include "shim/base/got.h"

#include "shim/base/kernel.h"
#include "shim/base/real.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

/* A slot with an addend points into the middle of something, so it is passed over. The exception is
 * a lazy slot on x86-64. The loader ignores its addend, and the linker's option -z mark-plt puts
 * the place of the slot's PLT entry there. */
#if defined(__x86_64__)
enum { EAGER_SLOT = R_X86_64_GLOB_DAT, LAZY_SLOT = R_X86_64_JUMP_SLOT, ADDEND_MARKS_PLT = true };
#else
enum { EAGER_SLOT = R_AARCH64_GLOB_DAT, LAZY_SLOT = R_AARCH64_JUMP_SLOT, ADDEND_MARKS_PLT = false };
#endif

struct importer got_definer(void *scope, const char *name) {
    struct object object;
    objects_find(&object, (uintptr_t)real_lookup(scope, name, NULL));
    return (struct importer){object.map, scope};
}

bool got_visit(struct importer importer, const char *name, got_visitor *visit, void *context) {
    struct object object;
    objects_find(&object, (uintptr_t)importer.map->l_ld);
    const Elf64_Sym *symbols = objects_table(&object, DT_SYMTAB);
    const char *strings = objects_table(&object, DT_STRTAB);
    bool any = false;
    for (int lazy = 0; lazy < 2; lazy++) {
        const Elf64_Rela *table = objects_table(&object, lazy ? DT_JMPREL : DT_RELA);
        size_t count = objects_value(&object, lazy ? DT_PLTRELSZ : DT_RELASZ) / sizeof *table;
        /* The relative relocations come first, and a large library has hundreds of thousands. */
        for (size_t i = lazy ? 0 : objects_value(&object, DT_RELACOUNT); i < count; i++) {
            if (ELF64_R_TYPE(table[i].r_info) != (lazy ? LAZY_SLOT : EAGER_SLOT) ||
                (table[i].r_addend && !(lazy && ADDEND_MARKS_PLT)))
                continue;
            const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
            struct got_entry slot = {&object,
                                     importer.scope,
                                     (void **)(object.base + table[i].r_offset),
                                     strings + symbol->st_name,
                                     lazy,
                                     symbol->st_shndx == SHN_UNDEF,
                                     table[i].r_addend};
            if (!name || !strcmp(slot.name, name))
                any |= visit(&slot, context);
        }
    }
    return any;
}

static bool note_address(const struct got_entry *slot, void *address) {
    *(void ***)address = slot->address;
    return true;
}

void **got_slot(struct importer importer, const char *name) {
    void **address = NULL;
    got_visit(importer, name, note_address, &address);
    return address;
}

/* A lazy slot that has not been called yet points into the object's own PLT, and the first call
 * would overwrite it. If the global scope and the object's own disagree on the definition, only the
 * loader knows which it would take. */
static void *lazy_target(const struct got_entry *slot, void *bound) {
    void *global = real_lookup(RTLD_DEFAULT, slot->name, NULL);
    void *own = real_lookup(slot->scope, slot->name, NULL);
    if (bound == global || bound == own)
        return bound;
    return !global ? own : !own || own == global ? global : NULL;
}

/* Under the tunable glibc.cpu.plt_rewrite, the loader turns a marked PLT entry into a direct jump,
 * which never reads the slot. An entry that it has left alone has `jmp *slot(%rip)`, either at its
 * start or after an endbr64. */
static bool is_bypassed(const struct got_entry *slot) {
    const char *entry = (const char *)slot->object->base + slot->plt_entry;
    return slot->plt_entry && memcmp(entry, "\xff\x25", 2) != 0 &&
           memcmp(entry, "\xf3\x0f\x1e\xfa\xff\x25", 6) != 0;
}

void *got_target(const struct got_entry *slot) {
    if (is_bypassed(slot))
        return NULL;
    void *target = __atomic_load_n(slot->address, __ATOMIC_ACQUIRE);
    if (target && slot->is_lazy && objects_segment(slot->object, PT_LOAD, (uintptr_t)target))
        target = lazy_target(slot, target);
    /* A program that is not position-independent gives its own PLT entry as an import's address. */
    bool is_own_entry =
        slot->is_import && objects_segment(slot->object, PT_LOAD, (uintptr_t)target);
    return !is_own_entry && objects_is_code(target) ? target : NULL;
}

static enum got_swap swap(void **slot, void *expected, void *value) {
    return __atomic_compare_exchange_n(slot, &expected, value, false, __ATOMIC_RELEASE,
                                       __ATOMIC_RELAXED)
               ? GOT_SWAPPED
               : GOT_CHANGED_MEANWHILE;
}

/* Two threads must not change one page's protection at once. The lock holds the pid, so that it is
 * free in a forked child. */
static enum got_swap swap_read_only(void **slot, void *expected, void *value, uintptr_t page) {
    static _Atomic pid_t writer;
    for (pid_t pid = kernel_pid(); atomic_exchange(&writer, pid) == pid;)
        kernel_nap(100000);
    enum got_swap result = GOT_NOT_WRITABLE;
    if (!KERNEL(SYS_mprotect, page, sizeof *slot, PROT_READ | PROT_WRITE)) {
        result = swap(slot, expected, value);
        KERNEL(SYS_mprotect, page, sizeof *slot, PROT_READ);
    }
    writer = 0;
    return result;
}

enum got_swap got_swap(void **slot, void *expected, void *value) {
    uintptr_t address = (uintptr_t)slot, page_size = (uintptr_t)getpagesize();
    struct object object;
    objects_find(&object, address);
    const Elf64_Phdr *part = objects_segment(&object, PT_LOAD, address);
    if (!part || !(part->p_flags & PF_W))
        return GOT_NOT_WRITABLE;
    /* The loader rounds both ends of this segment down to a page. */
    if (objects_segment(&object, PT_GNU_RELRO, address | (page_size - 1)))
        return swap_read_only(slot, expected, value, address & -page_size);
    return swap(slot, expected, value);
}

bool got_write(void **slot, void *value) {
    return got_swap(slot, __atomic_load_n(slot, __ATOMIC_RELAXED), value) == GOT_SWAPPED;
}
