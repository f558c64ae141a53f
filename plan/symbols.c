#include "plan/symbols.h"

#include "plan/files.h"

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

static bool search_table(struct text *name, struct image image, const Elf64_Shdr *table,
                         const Elf64_Shdr *strings, uint64_t address) {
    Elf64_Sym symbol;
    for (size_t at = 0; at + sizeof symbol <= table->sh_size; at += sizeof symbol) {
        memcpy(&symbol, image.bytes + table->sh_offset + at, sizeof symbol);
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC ||
            address - symbol.st_value >= symbol.st_size || symbol.st_name >= strings->sh_size)
            continue;
        const char *found = (const char *)image.bytes + strings->sh_offset + symbol.st_name;
        size_t room = strings->sh_size - symbol.st_name;
        text_add(name, "%.*s", (int)strnlen(found, room < name->size ? room : name->size), found);
        return true;
    }
    return false;
}

void symbols_search(struct text *name, const unsigned char *file, size_t size, uint64_t address) {
    struct image image = {file, size};
    Elf64_Ehdr header;
    if (size < sizeof header || memcmp(file, ELFMAG, SELFMAG) != 0 || file[EI_CLASS] != ELFCLASS64)
        return;
    memcpy(&header, file, sizeof header);
    if (!holds(image, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)))
        return;
    for (size_t i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr table, strings;
        if (read_section(image, &header, i, &table) &&
            (table.sh_type == SHT_SYMTAB || table.sh_type == SHT_DYNSYM) &&
            read_section(image, &header, table.sh_link, &strings) &&
            search_table(name, image, &table, &strings, address))
            return;
    }
}

void symbols_find(struct text *name, const char *path, uint64_t address) {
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
    symbols_search(name, file, (size_t)status.st_size, address);
    munmap(file, (size_t)status.st_size);
}
