#include "shim/teams/imports.h"

#include "shim/base/kernel.h"
#include "shim/base/objects.h"
#include "shim/base/real.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#if defined(__x86_64__)
enum { EAGER_SLOT = R_X86_64_GLOB_DAT, LAZY_SLOT = R_X86_64_JUMP_SLOT };
#else
enum { EAGER_SLOT = R_AARCH64_GLOB_DAT, LAZY_SLOT = R_AARCH64_JUMP_SLOT };
#endif

/* Thunk N of thunks.S serves entry N. An entry is free while it has no handler. */
static struct thunk {
    import_handler *_Atomic handler;
    void *_Atomic target;
} thunks[IMPORT_THUNKS];
extern const char import_thunks[];

/* Called by the thunks. Returns where to jump. */
void *imports_dispatch(struct import_call *call, const char *thunk_code);
void *imports_dispatch(struct import_call *call, const char *thunk_code) {
    const struct thunk *thunk = &thunks[(thunk_code - import_thunks) / IMPORT_THUNK_SIZE];
    int saved_errno = errno;
    call->target = thunk->target;
    thunk->handler(call);
    errno = saved_errno;
    return call->target;
}

static void *thunk_for(void *target, import_handler *handler) {
    for (size_t i = 0; i < IMPORT_THUNKS; i++)
        if (thunks[i].target == target && thunks[i].handler == handler)
            return (void *)(import_thunks + i * IMPORT_THUNK_SIZE);
    for (size_t i = 0; i < IMPORT_THUNKS; i++) {
        import_handler *none = NULL;
        if (atomic_compare_exchange_strong(&thunks[i].handler, &none, handler)) {
            thunks[i].target = target;
            return (void *)(import_thunks + i * IMPORT_THUNK_SIZE);
        }
    }
    return NULL;
}

void imports_prune(void) {
    struct object object;
    for (struct thunk *thunk = thunks; thunk < thunks + IMPORT_THUNKS; thunk++) {
        void *target = thunk->target;
        if (target && !objects_find(&object, (uintptr_t)target) &&
            atomic_compare_exchange_strong(&thunk->target, &target, NULL))
            thunk->handler = NULL;
    }
}

struct importer imports_definer(void *scope, const char *name) {
    Dl_info info;
    void *address = real_lookup(scope, name, NULL), *map = NULL;
    if (address)
        dladdr1(address, &info, &map, RTLD_DL_LINKMAP);
    return (struct importer){map, scope};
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

/* An object has at most one slot of each kind for a name. */
static void **find_slot(const struct link_map *map, const char *name, unsigned kind) {
    const Elf64_Sym *symbols = dynamic_table(map, DT_SYMTAB);
    const char *strings = dynamic_table(map, DT_STRTAB);
    const Elf64_Rela *table = dynamic_table(map, kind == LAZY_SLOT ? DT_JMPREL : DT_RELA);
    size_t count = dynamic_value(map, kind == LAZY_SLOT ? DT_PLTRELSZ : DT_RELASZ) / sizeof *table;
    /* The relative relocations come first, and PyTorch has hundreds of thousands. */
    size_t first = kind == LAZY_SLOT ? 0 : dynamic_value(map, DT_RELACOUNT);
    for (size_t i = first; table && symbols && strings && i < count; i++)
        if (ELF64_R_TYPE(table[i].r_info) == kind && !table[i].r_addend &&
            !strcmp(strings + symbols[ELF64_R_SYM(table[i].r_info)].st_name, name))
            return (void **)(map->l_addr + table[i].r_offset);
    return NULL;
}

bool imports_has(struct importer importer, const char *name) {
    return find_slot(importer.map, name, EAGER_SLOT) || find_slot(importer.map, name, LAZY_SLOT);
}

/* A lazy slot that has not been called yet points into the object's own PLT, and the first call
 * would overwrite it. If the global scope and the object's own disagree on the definition, only the
 * loader knows which it would take. */
static void *lazy_target(struct importer importer, const char *name, void *bound) {
    struct object holder;
    if (!objects_find(&holder, (uintptr_t)bound) || holder.base != importer.map->l_addr)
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

static bool intercept_slot(struct importer importer, const char *name, unsigned kind,
                           import_handler *handler) {
    void **slot = find_slot(importer.map, name, kind);
    void *target = slot ? __atomic_load_n(slot, __ATOMIC_ACQUIRE) : NULL;
    if ((uintptr_t)target - (uintptr_t)import_thunks < (size_t)IMPORT_THUNKS * IMPORT_THUNK_SIZE)
        return true;
    if (target && kind == LAZY_SLOT)
        target = lazy_target(importer, name, target);
    void *thunk = target ? thunk_for(target, handler) : NULL;
    if (!thunk)
        return false;
    if (objects_is_relro(slot))
        return write_read_only_slot(slot, thunk);
    __atomic_store_n(slot, thunk, __ATOMIC_RELEASE);
    return true;
}

bool imports_intercept(struct importer importer, const char *name, import_handler *handler) {
    bool eager = intercept_slot(importer, name, EAGER_SLOT, handler);
    return intercept_slot(importer, name, LAZY_SLOT, handler) || eager;
}
