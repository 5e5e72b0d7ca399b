#include "patcher/sled_map.h"

#include "fdr/base/hash.h"
#include "patcher/arch.h"
#include "patcher/function_names.h"
#include "patcher/lost_sleds.h"
#include "patcher/table.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SELF_RELATIVE_VERSION = 2 };

static const char out_of_memory[] = "out of memory";

struct sections {
    Elf_Scn *map;
    Elf_Scn *symbols;
    Elf_Scn *comment;
    Elf_Scn *dynamic_strings;
    Elf_Scn *debug; /* The debug link, or else MiniDebugInfo. */
    bool has_patchable_entries, is_from_bolt;
    struct makers makers;
};

static bool mentions(Elf_Scn *section, const char *text)
{
    const Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf && memmem(data->d_buf, data->d_size, text, strlen(text));
}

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
            found.makers.is_gold |= strcmp(name, ".note.gnu.gold-version") == 0;
            found.is_from_bolt |= strcmp(name, ".note.bolt_info") == 0;
        } else if (header.sh_type == SHT_SYMTAB ||
                   (header.sh_type == SHT_DYNSYM && !found.symbols)) {
            found.symbols = section;
        } else if (strcmp(name, ".comment") == 0) {
            found.comment = section;
        } else if (strcmp(name, ".dynstr") == 0) {
            found.dynamic_strings = section;
        } else if (strcmp(name, ".gnu_debuglink") == 0 ||
                   (strcmp(name, ".gnu_debugdata") == 0 && !found.debug)) {
            found.debug = section;
        } else if (strcmp(name, "__patchable_function_entries") == 0) {
            found.has_patchable_entries = true;
        } else if (strcmp(name, "xray_instr_map") == 0) {
            found.map = section;
            map->section_address = header.sh_addr;
        }
    }
    return found;
}

/* GNU ld folds nothing, and is the only linker that leaves no mark. rustc folds by itself. */
static enum folding folding_of(const struct sections *sections)
{
    if (mentions(sections->comment, "rustc version"))
        return FOLDING_HIDDEN;
    if (sections->makers.is_gold || mentions(sections->comment, "mold "))
        return FOLDING_LISTED;
    return !sections->comment || mentions(sections->comment, "Linker: ") ? FOLDING_HIDDEN
                                                                         : FOLDING_NEVER;
}

/* gold and mold still list each function that they folded away, with the sleds of the one that
 * stayed. Such a function takes an id, as in llvm-xray, but its sleds count only once. */
static void read_entries(struct sled_map *map, struct function_index index,
                         const struct map_entry *entry, size_t count)
{
    struct sled_function *function = NULL, *first = NULL;
    bool is_repeat = false;
    for (size_t i = 0; i < count; i++, entry++) {
        uint64_t sled = entry->sled, address = entry->function;
        if (entry->version >= SELF_RELATIVE_VERSION) {
            uint64_t here = map->section_address + i * sizeof *entry;
            sled += here + offsetof(struct map_entry, sled);
            address += here + offsetof(struct map_entry, function);
        }
        if (!function || function->address != address) {
            uint32_t *slot = function_slot(index, map, address);
            function = &map->functions[map->function_count++];
            is_repeat = *slot;
            if (!is_repeat)
                *slot = map->function_count;
            first = &map->functions[*slot - 1];
            *function = (struct sled_function){
                .address = address, .first_sled = is_repeat ? first->first_sled : map->sled_count};
        }
        if (first->first_sled < map->sled_count && map->sleds[first->first_sled].address == sled) {
            first->folded++;
            is_repeat = true;
        }
        if (is_repeat)
            continue;
        function->sled_count++;
        map->sleds[map->sled_count++] =
            (struct sled){sled, entry->kind, entry->always_instrument, entry->version};
    }
}

struct outlier {
    uint64_t address;
    uint32_t function;
};

static int compare_outliers(const void *a, const void *b)
{
    uint64_t left = ((const struct outlier *)a)->address;
    uint64_t right = ((const struct outlier *)b)->address;
    return (left > right) - (left < right);
}

/* A part that the compiler split off a function may be folded with another function's. */
static bool find_shared_sleds(struct sled_map *map)
{
    struct outlier *outliers = calloc(map->sled_count, sizeof *outliers);
    if (!outliers)
        return false;
    size_t count = 0;
    for (uint32_t i = 0; i < map->function_count; i++) {
        const struct sled_function *function = &map->functions[i];
        const struct sled *sleds = &map->sleds[function->first_sled];
        /* Without a symbol, a function is taken to reach to the next one. */
        uint64_t size = function->size;
        if (!size && i + 1 < map->function_count && function[1].address > function->address)
            size = function[1].address - function->address;
        for (uint32_t n = 1; n < function->sled_count; n++)
            if (sleds[n].address - function->address >= size)
                outliers[count++] = (struct outlier){sleds[n].address, i};
    }
    qsort(outliers, count, sizeof *outliers, compare_outliers);
    for (size_t i = 1; i < count; i++)
        if (outliers[i].address == outliers[i - 1].address)
            map->functions[outliers[i].function].shares_a_sled =
                map->functions[outliers[i - 1].function].shares_a_sled = true;
    free(outliers);
    return true;
}

static const char *read_map(struct sled_map *map, Elf *elf, const struct sections *sections,
                            const Elf_Data *entries)
{
    if (!entries || !entries->d_buf)
        return "its xray_instr_map section has no contents, as in a separate debug file";
    size_t count = entries->d_size / sizeof(struct map_entry);
    if (!count || entries->d_size % sizeof(struct map_entry) || count > UINT32_MAX)
        return "its xray_instr_map section has a wrong size";
    if (sections->is_from_bolt) {
        map->loss =
            "BOLT has moved its code and left the sled map behind; trace the file that BOLT "
            "started from, or use `luge record --patch`";
        return NULL;
    }
    map->sleds = table_allocate(count * sizeof *map->sleds);
    map->functions = table_allocate(count * sizeof *map->functions);
    struct function_index index = function_index_new(count);
    enum folding folding = folding_of(sections);
    bool has_memory = map->sleds && map->functions && index.slots;
    if (has_memory)
        read_entries(map, index, entries->d_buf, count);
    has_memory = has_memory && function_names_read(map, index, elf, sections->symbols, folding) &&
                 (folding == FOLDING_NEVER || find_shared_sleds(map));
    free(index.slots);
    return has_memory ? NULL : out_of_memory;
}

static const char *read_outline(struct sled_map *map, Elf *elf, struct sections *sections)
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
    *sections = find_sections(map, elf);
    return NULL;
}

const char *sled_map_read_identity(struct sled_map *map, Elf *elf)
{
    return read_outline(map, elf, &(struct sections){0});
}

const char *sled_map_read(struct sled_map *map, Elf *elf)
{
    struct sections sections;
    const char *failure = read_outline(map, elf, &sections);
    if (failure)
        return failure;
    const Elf_Data *entries = elf_rawdata(sections.map, NULL);
    if (!sections.map || (entries && entries->d_size == 0)) {
        sections.makers.links_luge = mentions(sections.dynamic_strings, "libluge.so");
        const struct sled_arch *arch = sled_arch_of(map);
        struct sled_bytes sled = {arch->idle_exit, arch->size(SLED_EXIT)};
        map->loss = lost_sleds_cause(sled, elf, sections.makers);
        return NULL;
    }
    map->has_clang14 = mentions(sections.comment, "clang version 14.");
    map->has_patchable_entries = sections.has_patchable_entries;
    const Elf_Data *debug = map->build_id_size ? NULL : elf_rawdata(sections.debug, NULL);
    if (debug && debug->d_buf)
        map->debug_stamp = (uint32_t)hash_bytes(0, debug->d_buf, debug->d_size) | 1;
    if ((failure = read_map(map, elf, &sections, entries)))
        sled_map_free(map);
    return failure;
}

const char *sled_map_read_symbols(struct sled_map *map, Elf *elf)
{
    if (gelf_getclass(elf) != ELFCLASS64)
        return "it is not a 64-bit ELF file";
    struct sections sections = find_sections(map, elf);
    struct function_index index = function_index_new(map->function_count);
    for (uint32_t i = map->function_count; index.slots && i > 0; i--)
        *function_slot(index, map, map->functions[i - 1].address) = i;
    /* A debug file has no map that would list what was folded. */
    enum folding folding = folding_of(&sections) == FOLDING_NEVER ? FOLDING_NEVER : FOLDING_HIDDEN;
    bool has_memory =
        index.slots && function_names_read(map, index, elf, sections.symbols, folding);
    free(index.slots);
    return has_memory ? NULL : out_of_memory;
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
