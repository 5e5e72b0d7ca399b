#include "patcher/sled_map.h"

#include "patcher/table.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct __attribute__((packed, may_alias)) map_entry {
    uint64_t sled;
    uint64_t function;
    uint8_t kind;
    uint8_t always_instrument;
    uint8_t version;
    uint8_t padding[13];
};

enum { SELF_RELATIVE_VERSION = 2 };

static const char out_of_memory[] = "out of memory";

struct sections {
    Elf_Scn *map;
    Elf_Scn *symbols;
    Elf_Scn *comment;
};

static void read_properties(struct sled_map *map, const uint8_t *bytes, size_t size)
{
    uint32_t property[4]; /* Type, size and the first word of the value. */
    for (size_t at = 0; at + sizeof property <= size; at += 8 + ((property[1] + 7ULL) & ~7ULL)) {
        memcpy(property, bytes + at, sizeof property);
        if (map->machine == EM_AARCH64 && property[0] == GNU_PROPERTY_AARCH64_FEATURE_1_AND)
            map->has_bti = property[2] & GNU_PROPERTY_AARCH64_FEATURE_1_BTI;
    }
}

static void read_notes(struct sled_map *map, Elf_Data *data)
{
    GElf_Nhdr note;
    size_t name, value;
    for (size_t at = 0; data && (at = gelf_getnote(data, at, &note, &name, &value));) {
        const uint8_t *bytes = data->d_buf;
        if (note.n_namesz != sizeof "GNU" || memcmp(bytes + name, "GNU", sizeof "GNU") != 0)
            continue;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz <= SLED_BUILD_ID_MAX) {
            memcpy(map->build_id, bytes + value, note.n_descsz);
            map->build_id_size = note.n_descsz;
        } else if (note.n_type == NT_GNU_PROPERTY_TYPE_0) {
            read_properties(map, bytes + value, note.n_descsz);
        }
    }
}

static struct sections find_sections(struct sled_map *map, Elf *elf)
{
    struct sections found = {0};
    size_t strings = 0;
    elf_getshdrstrndx(elf, &strings);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name;
        if (!gelf_getshdr(section, &header) || !(name = elf_strptr(elf, strings, header.sh_name)))
            continue;
        if (header.sh_type == SHT_NOTE) {
            read_notes(map, elf_getdata(section, NULL));
        } else if (header.sh_type == SHT_SYMTAB ||
                   (header.sh_type == SHT_DYNSYM && !found.symbols)) {
            found.symbols = section;
        } else if (strcmp(name, ".comment") == 0) {
            found.comment = section;
        } else if (strcmp(name, "xray_instr_map") == 0) {
            found.map = section;
            map->section_address = header.sh_addr;
        }
    }
    return found;
}

static const char *read_entries(struct sled_map *map, const Elf_Data *data)
{
    if (!data || !data->d_buf)
        return "its xray_instr_map section has no contents, as in a separate debug file";
    size_t count = data->d_size / sizeof(struct map_entry);
    if (!count || data->d_size % sizeof(struct map_entry) || count > UINT32_MAX)
        return "its xray_instr_map section has a wrong size";
    map->sleds = table_allocate(count * sizeof *map->sleds);
    map->functions = table_allocate(count * sizeof *map->functions);
    if (!map->sleds || !map->functions)
        return out_of_memory;

    const struct map_entry *entry = data->d_buf;
    struct sled_function *function = NULL;
    for (uint32_t i = 0; i < count; i++, entry++) {
        uint64_t sled = entry->sled, address = entry->function;
        if (entry->version >= SELF_RELATIVE_VERSION) {
            uint64_t here = map->section_address + i * sizeof *entry;
            sled += here + offsetof(struct map_entry, sled);
            address += here + offsetof(struct map_entry, function);
        }
        if (!function || function->address != address) {
            function = &map->functions[map->function_count++];
            *function = (struct sled_function){.address = address, .first_sled = i};
        }
        function->sled_count++;
        map->sleds[i] = (struct sled){sled, entry->kind, entry->always_instrument, entry->version};
    }
    map->sled_count = (uint32_t)count;
    return NULL;
}

/* Function symbols by address, in an open-addressed table. */
struct symbol_index {
    const Elf64_Sym *symbols;
    uint32_t *slots; /* Symbol numbers; 0, the null symbol, marks a free slot. */
    size_t mask;
};

static uint32_t *slot_for(const struct symbol_index *index, uint64_t address)
{
    /* Neighbouring functions get neighbouring slots, which spares cache misses. */
    size_t at = (address >> 4) + (address >> 10) * 0x9e3779b1;
    while (index->slots[at &= index->mask] && index->symbols[index->slots[at]].st_value != address)
        at++;
    return &index->slots[at];
}

/* Of aliases, people know the one that the compiler did not make up, and then the exported one. */
static int familiarity(const Elf64_Sym *symbol, const char *strings, size_t strings_size)
{
    size_t start = symbol->st_name < strings_size ? symbol->st_name : strings_size;
    bool made_up = memchr(strings + start, '.', strnlen(strings + start, strings_size - start));
    return 2 * !made_up + (ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL);
}

static bool index_symbols(struct symbol_index *index, const Elf_Data *data, const char *strings,
                          size_t strings_size)
{
    size_t count = data && data->d_buf ? data->d_size / sizeof(Elf64_Sym) : 0;
    size_t capacity = 2;
    while (capacity < 2 * count)
        capacity *= 2;
    *index = (struct symbol_index){count ? data->d_buf : NULL, calloc(capacity, sizeof(uint32_t)),
                                   capacity - 1};
    for (size_t i = 1; index->slots && i < count; i++) {
        const Elf64_Sym *symbol = &index->symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF)
            continue;
        uint32_t *slot = slot_for(index, symbol->st_value);
        if (!*slot || familiarity(symbol, strings, strings_size) >
                          familiarity(&index->symbols[*slot], strings, strings_size))
            *slot = (uint32_t)i;
    }
    return index->slots;
}

static const char *copy_names(struct sled_map *map, const char *strings, size_t strings_size)
{
    enum { AHEAD = 16, CACHE_LINE = 64 };
    size_t capacity = 0;
    for (uint32_t i = 0; i < map->function_count; i++) {
        struct sled_function *function = &map->functions[i];
        /* The strings stand in no useful order. */
        if (i + AHEAD < map->function_count &&
            function[AHEAD].name + 2UL * CACHE_LINE < strings_size)
            for (size_t line = 0; line <= 2; line++)
                __builtin_prefetch(strings + function[AHEAD].name + line * CACHE_LINE);
        size_t start = function->name < strings_size ? function->name : strings_size;
        size_t length = strnlen(strings + start, strings_size - start);
        if (map->names_size + length >= capacity) {
            capacity = 2 * capacity + strings_size + map->function_count;
            char *larger = capacity <= UINT32_MAX ? table_resize(map->names, capacity) : NULL;
            if (!larger)
                return out_of_memory;
            map->names = larger;
        }
        function->name = (uint32_t)map->names_size;
        *(char *)mempcpy(map->names + map->names_size, strings + start, length) = '\0';
        map->names_size += length + 1;
    }
    return NULL;
}

static const char *read_names(struct sled_map *map, Elf *elf, Elf_Scn *section)
{
    GElf_Shdr header = {0};
    gelf_getshdr(section, &header);
    const Elf_Data *strings = elf_getdata(elf_getscn(elf, header.sh_link), NULL);
    size_t strings_size = strings && strings->d_buf ? strings->d_size : 0;
    const char *text = strings_size ? strings->d_buf : "";
    struct symbol_index index;
    if (!index_symbols(&index, elf_getdata(section, NULL), text, strings_size))
        return out_of_memory;

    /* For now, `name` is an offset into the file's strings. */
    for (uint32_t i = 0; i < map->function_count; i++) {
        struct sled_function *function = &map->functions[i];
        uint32_t number = index.symbols ? *slot_for(&index, function->address) : 0;
        function->name = number ? index.symbols[number].st_name : UINT32_MAX;
        function->size = number ? (uint32_t)index.symbols[number].st_size : 0;
    }
    free(index.slots);
    return copy_names(map, text, strings_size);
}

static bool mentions_clang14(const Elf_Data *comment)
{
    static const char mark[] = "clang version 14.";
    return comment && comment->d_buf &&
           memmem(comment->d_buf, comment->d_size, mark, sizeof mark - 1);
}

const char *sled_map_read(struct sled_map *map, Elf *elf)
{
    *map = (struct sled_map){0};
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header))
        return "it is not an ELF file";
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
        (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64))
        return "it is for neither x86-64 nor AArch64";
    if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
        return "it is not a linked executable or shared library";
    map->machine = header.e_machine;

    struct sections sections = find_sections(map, elf);
    if (!sections.map)
        return NULL;
    const Elf_Data *entries = elf_rawdata(sections.map, NULL);
    if (entries && entries->d_size == 0)
        return NULL;
    map->has_clang14 = mentions_clang14(elf_getdata(sections.comment, NULL));
    const char *failure = read_entries(map, entries);
    if (!failure)
        failure = read_names(map, elf, sections.symbols);
    if (failure)
        sled_map_free(map);
    return failure;
}

const char *sled_map_read_symbols(struct sled_map *map, Elf *elf)
{
    if (gelf_getclass(elf) != ELFCLASS64)
        return "it is not a 64-bit ELF file";
    return read_names(map, elf, find_sections(map, elf).symbols);
}

const char *sled_map_read_file(struct sled_map *map, const char *path)
{
    *map = (struct sled_map){0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return strerrordesc_np(errno);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    const char *failure = sled_map_read(map, elf);
    elf_end(elf);
    close(fd);
    return failure;
}

bool sled_map_is_same_build(const struct sled_map *a, const struct sled_map *b)
{
    if (a->function_count != b->function_count || a->build_id_size != b->build_id_size ||
        memcmp(a->build_id, b->build_id, a->build_id_size) != 0)
        return false;
    for (uint32_t i = 0; i < a->function_count; i++) {
        const char *name = sled_map_name(a, i), *other = sled_map_name(b, i);
        if (a->functions[i].address != b->functions[i].address ||
            (!a->build_id_size && *name && *other && strcmp(name, other) != 0))
            return false;
    }
    return true;
}

void sled_map_free(struct sled_map *map)
{
    free(map->sleds);
    free(map->functions);
    free(map->names);
    *map = (struct sled_map){0};
}
