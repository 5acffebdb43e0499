/* What a cubin says of a kernel. It is an ELF file, whose .nv.info sections are lists of attributes. */
#ifndef CUBIN_H
#define CUBIN_H

#include <elf.h>
#include <stdio.h>
#include <string.h>

enum { FRAME_SIZE = 0x11, PARAMETER_SIZE = 0x19, REGISTER_COUNT = 0x2f, SIZED_FORMAT = 4 };

/* -1 for what the cubin does not say. The frame is a thread's local memory, which holds any spills. */
typedef struct resources {
    long registers, frame, parameters;
} resources;

static inline Elf64_Shdr section_at(const char *cubin, size_t index) {
    Elf64_Ehdr header;
    Elf64_Shdr section;
    memcpy(&header, cubin, sizeof header);
    memcpy(&section, cubin + header.e_shoff + index * header.e_shentsize, sizeof section);
    return section;
}

/* An empty one if there is none. */
static inline Elf64_Shdr section_named(const char *cubin, const char *name) {
    Elf64_Ehdr header;
    memcpy(&header, cubin, sizeof header);
    const char *names = cubin + section_at(cubin, header.e_shstrndx).sh_offset;
    for (size_t i = 1; i < header.e_shnum; i++)
        if (strcmp(names + section_at(cubin, i).sh_name, name) == 0) return section_at(cubin, i);
    return section_at(cubin, 0);
}

static inline const char *symbol_name(const char *cubin, size_t index) {
    const Elf64_Shdr symbols = section_named(cubin, ".symtab");
    Elf64_Sym symbol;
    memcpy(&symbol, cubin + symbols.sh_offset + index * sizeof symbol, sizeof symbol);
    return cubin + section_at(cubin, symbols.sh_link).sh_offset + symbol.st_name;
}

/* An attribute is its format, its code and 16 bits: the value, or else the size of what follows. Those of the section
 * that all kernels share are followed by a symbol's index and the value. */
static inline long attribute_of(const char *cubin, const char *section_name, int code, const char *kernel) {
    const Elf64_Shdr section = section_named(cubin, section_name);
    for (const char *at = cubin + section.sh_offset, *end = at + section.sh_size; at + 4 <= end;) {
        uint16_t half;
        uint32_t words[2];
        memcpy(&half, at + 2, sizeof half);
        if (at[1] == code && at[0] != SIZED_FORMAT) return half;
        if (at[1] == code) {
            memcpy(words, at + 4, sizeof words);
            if (strcmp(symbol_name(cubin, words[0]), kernel) == 0) return words[1];
        }
        at += 4 + (at[0] == SIZED_FORMAT ? half : 0);
    }
    return -1;
}

static inline resources resources_of(const char *cubin, const char *kernel) {
    char own[128];
    (void)snprintf(own, sizeof own, ".nv.info.%s", kernel);
    const resources found = {attribute_of(cubin, ".nv.info", REGISTER_COUNT, kernel),
                             attribute_of(cubin, ".nv.info", FRAME_SIZE, kernel),
                             attribute_of(cubin, own, PARAMETER_SIZE, kernel)};
    return found;
}

#endif
