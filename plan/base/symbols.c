#include "plan/base/symbols.h"

#include "plan/base/files.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

struct image {
    const unsigned char *bytes;
    size_t size;
};

static bool holds(struct image image, uint64_t offset, uint64_t length) {
    return offset <= image.size && length <= image.size - offset;
}

static bool read_section(struct image image, const Elf64_Ehdr *header, size_t index,
                         Elf64_Shdr *section) {
    if (index >= header->e_shnum)
        return false;
    memcpy(section, image.bytes + header->e_shoff + index * sizeof *section, sizeof *section);
    return holds(image, section->sh_offset, section->sh_size);
}

/* Sees each function, with at most `room` bytes of its name. True ends the search. */
typedef bool visitor(const Elf64_Sym *symbol, const char *name, size_t room, void *context);

static bool search_table(struct image image, const Elf64_Shdr *table, const Elf64_Shdr *strings,
                         visitor *visit, void *context) {
    Elf64_Sym symbol;
    for (size_t at = 0; at + sizeof symbol <= table->sh_size; at += sizeof symbol) {
        memcpy(&symbol, image.bytes + table->sh_offset + at, sizeof symbol);
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size &&
            symbol.st_name < strings->sh_size &&
            visit(&symbol, (const char *)image.bytes + strings->sh_offset + symbol.st_name,
                  strings->sh_size - symbol.st_name, context))
            return true;
    }
    return false;
}

static void search_image(struct image image, visitor *visit, void *context) {
    Elf64_Ehdr header;
    if (image.size < sizeof header || memcmp(image.bytes, ELFMAG, SELFMAG) != 0 ||
        image.bytes[EI_CLASS] != ELFCLASS64)
        return;
    memcpy(&header, image.bytes, sizeof header);
    if (!holds(image, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)))
        return;
    for (size_t i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr table, strings;
        if (read_section(image, &header, i, &table) &&
            (table.sh_type == SHT_SYMTAB || table.sh_type == SHT_DYNSYM) &&
            read_section(image, &header, table.sh_link, &strings) &&
            search_table(image, &table, &strings, visit, context))
            return;
    }
}

static void search_file(const char *path, visitor *visit, void *context) {
    int fd = files_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
    if (fd < 0)
        return;
    struct stat status;
    void *file = files_stat(fd, &status) || !S_ISREG(status.st_mode)
                     ? MAP_FAILED
                     : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    files_close(fd);
    if (file == MAP_FAILED)
        return;
    search_image((struct image){file, (size_t)status.st_size}, visit, context);
    munmap(file, (size_t)status.st_size);
}

struct address_search {
    uint64_t address;
    struct text *name;
};

static bool take_name(const Elf64_Sym *symbol, const char *name, size_t room, void *context) {
    const struct address_search *search = context;
    if (search->address - symbol->st_value >= symbol->st_size)
        return false;
    room = room < search->name->size ? room : search->name->size;
    text_add(search->name, "%.*s", (int)strnlen(name, room), name);
    return true;
}

void symbols_search(struct text *name, const unsigned char *file, size_t size, uint64_t address) {
    search_image((struct image){file, size}, take_name, &(struct address_search){address, name});
}

void symbols_find(struct text *name, const char *path, uint64_t address) {
    search_file(path, take_name, &(struct address_search){address, name});
}

struct name_search {
    const char *name;
    struct symbol found;
};

static bool take_address(const Elf64_Sym *symbol, const char *name, size_t room, void *context) {
    struct name_search *search = context;
    if (room <= strlen(search->name) || strncmp(name, search->name, room) != 0)
        return false;
    search->found = (struct symbol){symbol->st_value, symbol->st_size};
    return true;
}

struct symbol symbols_by_name(const char *path, const char *name) {
    struct name_search search = {.name = name};
    search_file(path, take_address, &search);
    return search.found;
}
