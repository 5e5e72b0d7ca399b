/* An object file has a map section for each function, whose addresses are still relocations. */
#include "tools/xray/object_file.h"

#include "tools/base/array.h"
#include "tools/base/message.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct object {
    const char *path;
    Elf *elf;
    Elf_Data *symbols, *section_numbers;
    size_t strings;
    struct table names_at; /* From a place to the name of the function there, as an offset. */
    struct sled_map *map;
    struct text names;
};

struct place {
    uint64_t section, offset;
};

static _Noreturn void refuse(const struct object *object, const char *why)
{
    fail(EXIT_FAILURE, "cannot read the instrumentation map %s: %s", object->path, why);
}

static bool read_symbol(const struct object *object, size_t index, GElf_Sym *symbol,
                        struct place *place)
{
    Elf32_Word section = 0;
    if (!gelf_getsymshndx(object->symbols, object->section_numbers, (int)index, symbol, &section))
        return false;
    *place = (struct place){symbol->st_shndx == SHN_XINDEX ? section : symbol->st_shndx,
                            symbol->st_value};
    return true;
}

static uint64_t key_of(struct place place)
{
    return place.section << 32 ^ place.offset;
}

static void index_symbols(struct object *object)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         (section = elf_nextscn(object->elf, section)) && gelf_getshdr(section, &header);) {
        if (header.sh_type == SHT_SYMTAB_SHNDX)
            object->section_numbers = elf_getdata(section, NULL);
        if (header.sh_type != SHT_SYMTAB)
            continue;
        object->symbols = elf_getdata(section, NULL);
        object->strings = header.sh_link;
    }
    /* Global symbols come last, and so replace their local aliases. */
    GElf_Sym symbol;
    struct place place;
    for (size_t i = 0; read_symbol(object, i, &symbol, &place); i++)
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_name)
            table_set(&object->names_at, key_of(place), symbol.st_name);
}

static void add_function(struct object *object, struct place place)
{
    struct sled_map *map = object->map;
    const char *name =
        elf_strptr(object->elf, object->strings, table_get(&object->names_at, key_of(place)));
    ARRAY_ADD(map->functions, map->function_count) =
        (struct sled_function){.address = place.offset,
                               .name = (uint32_t)object->names.size,
                               .first_sled = map->sled_count};
    text_put(&object->names, name ? name : "");
    text_add(&object->names, "", 1);
}

static void read_section(struct object *object, const Elf_Data *entries, Elf_Data *relocations)
{
    if (!entries || !entries->d_buf || entries->d_size % sizeof(struct map_entry))
        refuse(object, "its xray_instr_map section has a wrong size");
    size_t count = entries->d_size / sizeof(struct map_entry);
    struct target {
        struct place sled, function;
    } *targets = array_new(count, sizeof *targets);
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
        size_t entry = relocation.r_offset / sizeof(struct map_entry);
        struct place place;
        if (entry >= count ||
            !read_symbol(object, GELF_R_SYM(relocation.r_info), &(GElf_Sym){0}, &place))
            refuse(object, "its xray_instr_map section has a wrong relocation");
        place.offset += (uint64_t)relocation.r_addend;
        *(relocation.r_offset % sizeof(struct map_entry) ? &targets[entry].function
                                                         : &targets[entry].sled) = place;
    }
    struct sled_map *map = object->map;
    for (size_t i = 0; i < count; i++) {
        const struct map_entry *entry = (const struct map_entry *)entries->d_buf + i;
        if (!i || key_of(targets[i].function) != key_of(targets[i - 1].function))
            add_function(object, targets[i].function);
        map->functions[map->function_count - 1].sled_count++;
        ARRAY_ADD(map->sleds, map->sled_count) = (struct sled){
            targets[i].sled.offset, entry->kind, entry->always_instrument, entry->version};
    }
    free(targets);
}

static struct symbols *read_object(struct object *object)
{
    struct symbols *symbols = symbols_new(bytes_of(object->path));
    object->map = &symbols->map;
    index_symbols(object);
    size_t section_names = 0;
    elf_getshdrstrndx(object->elf, &section_names);
    GElf_Shdr header, target;
    for (Elf_Scn *section = NULL;
         (section = elf_nextscn(object->elf, section)) && gelf_getshdr(section, &header);) {
        Elf_Scn *entries =
            header.sh_type == SHT_RELA ? elf_getscn(object->elf, header.sh_info) : NULL;
        const char *name = gelf_getshdr(entries, &target)
                               ? elf_strptr(object->elf, section_names, target.sh_name)
                               : NULL;
        if (name && !strcmp(name, "xray_instr_map"))
            read_section(object, elf_rawdata(entries, NULL), elf_getdata(section, NULL));
    }
    if (!symbols->map.function_count)
        refuse(object, "it has no xray_instr_map section; build it with `luge cc` or "
                       "-fxray-instrument, and without -flto");
    symbols->map.names = object->names.start;
    symbols->debug_file_sought = true;
    table_free(&object->names_at);
    return symbols;
}

struct symbols *symbols_of_object_file(const char *path)
{
    struct stat file;
    int fd = !stat(path, &file) && S_ISREG(file.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return NULL;
    elf_version(EV_CURRENT);
    struct object object = {.path = path, .elf = elf_begin(fd, ELF_C_READ_MMAP, NULL)};
    GElf_Ehdr header;
    bool is_object = gelf_getehdr(object.elf, &header) && header.e_type == ET_REL &&
                     header.e_ident[EI_CLASS] == ELFCLASS64;
    struct symbols *symbols = is_object ? read_object(&object) : NULL;
    elf_end(object.elf);
    close(fd);
    return symbols;
}
