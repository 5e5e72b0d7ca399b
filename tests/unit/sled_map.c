/* Reads maps from ELF images made here. tests/integration/test_sleds.py covers real linkers. */
#include "patcher/sled_map.h"
#include "tests/unit/suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FUNCTIONS = 50, SLEDS_EACH = 3, SLEDS = FUNCTIONS * SLEDS_EACH, MAP_ADDRESS = 0x500000 };
enum { MAP = 1, SYMBOLS, STRINGS, NOTES, COMMENT, SECTIONS };
enum { NAME_SIZE = 24 };

struct image {
    Elf64_Ehdr header;
    struct entry {
        uint64_t sled, function;
        uint8_t kind, always, version, padding[13];
    } entries[SLEDS];
    Elf64_Sym symbols[1 + FUNCTIONS + 1];
    struct notes {
        Elf64_Nhdr id_header;
        char id_owner[4];
        uint8_t id[8];
        Elf64_Nhdr property_header;
        char property_owner[4];
        uint32_t property[4];
    } notes;
    char comment[32];
    char strings[SECTIONS + FUNCTIONS + 1][NAME_SIZE];
    Elf64_Shdr sections[SECTIONS];
};

static uint32_t add_string(struct image *image, uint32_t index, const char *text)
{
    snprintf(image->strings[index], NAME_SIZE, "%s", text);
    return index * NAME_SIZE;
}

#define SECTION(index, name, type, member)                                           \
    image->sections[index] = (Elf64_Shdr)                                            \
    {                                                                                \
        .sh_name = add_string(image, index, name), .sh_type = (type),                \
        .sh_offset = offsetof(struct image, member), .sh_size = sizeof image->member \
    }

/* Functions f0, f1... lie in no order, some below the map and some above. */
static void make_image(struct image *image, uint64_t seed, uint8_t version)
{
    *image = (struct image){
        .header = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_type = ET_DYN,
                   .e_machine = EM_AARCH64,
                   .e_version = EV_CURRENT,
                   .e_shoff = offsetof(struct image, sections),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = SECTIONS,
                   .e_shstrndx = STRINGS},
        .notes = {{4, 8, NT_GNU_BUILD_ID},
                  "GNU",
                  {1, 2, 3, 4, 5, 6, 7, 8},
                  {4, 16, NT_GNU_PROPERTY_TYPE_0},
                  "GNU",
                  {GNU_PROPERTY_AARCH64_FEATURE_1_AND, 4, GNU_PROPERTY_AARCH64_FEATURE_1_BTI}},
        .comment = "clang version 19.1.7",
    };
    SECTION(MAP, "xray_instr_map", SHT_PROGBITS, entries);
    SECTION(SYMBOLS, ".symtab", SHT_SYMTAB, symbols);
    SECTION(STRINGS, ".strtab", SHT_STRTAB, strings);
    SECTION(NOTES, ".note", SHT_NOTE, notes);
    SECTION(COMMENT, ".comment", SHT_PROGBITS, comment);
    image->sections[MAP].sh_addr = MAP_ADDRESS;
    image->sections[SYMBOLS].sh_link = STRINGS;

    for (uint32_t i = 0; i < FUNCTIONS; i++) {
        uint64_t address = 0x1000 + 256 * (next_random(&seed) % 1000 * FUNCTIONS + i);
        char name[NAME_SIZE];
        snprintf(name, sizeof name, "f%u", i);
        image->symbols[1 + i] =
            (Elf64_Sym){add_string(image, SECTIONS + i, name), ELF64_ST_INFO(STB_LOCAL, STT_FUNC),
                        .st_shndx = 1, address, 100 + i};
        for (size_t j = 0; j < SLEDS_EACH; j++) {
            size_t index = (size_t)i * SLEDS_EACH + j;
            uint64_t here = MAP_ADDRESS + index * sizeof(struct entry);
            image->entries[index] = (struct entry){
                address + 32 * j - (version < 2 ? 0 : here), address - (version < 2 ? 0 : here + 8),
                .kind = (uint8_t)j, .always = i % 2, .version = version};
        }
    }
}

static const char *read_image(struct sled_map *map, const struct image *image, size_t size)
{
    /* A copy of the exact size, so that a sanitizer sees a read past its end. */
    char *copy = memcpy(malloc(size + !size), image, size);
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(copy, size);
    const char *failure = sled_map_read(map, elf);
    elf_end(elf);
    free(copy);
    return failure;
}

static struct image image;
static struct sled_map map;

static const char *read_whole(void)
{
    sled_map_free(&map);
    return read_image(&map, &image, sizeof image);
}

START_TEST(functions_come_in_the_maps_order_with_their_sleds_and_names)
{
    make_image(&image, (uint64_t)_i, (uint8_t)(_i % 3));
    ck_assert_pstr_eq(read_whole(), NULL);
    ck_assert_uint_eq(map.function_count, FUNCTIONS);
    ck_assert_uint_eq(map.sled_count, SLEDS);
    for (uint32_t i = 0; i < FUNCTIONS; i++) {
        const struct sled_function *function = &map.functions[i];
        ck_assert_uint_eq(function->address, image.symbols[1 + i].st_value);
        ck_assert_uint_eq(function->size, 100 + i);
        ck_assert_str_eq(sled_map_name(&map, i), image.strings[SECTIONS + i]);
        ck_assert_uint_eq(function->sled_count, SLEDS_EACH);
        for (uint64_t j = 0; j < SLEDS_EACH; j++) {
            const struct sled *sled = &map.sleds[function->first_sled + j];
            ck_assert(sled->address == function->address + 32 * j && sled->kind == j &&
                      sled->always_instrument == i % 2);
        }
    }
}

START_TEST(notes_give_the_build_id_and_bti)
{
    make_image(&image, 1, 2);
    ck_assert_pstr_eq(read_whole(), NULL);
    ck_assert_uint_eq(map.build_id_size, 8);
    ck_assert_mem_eq(map.build_id, image.notes.id, 8);
    ck_assert(map.has_bti && !map.has_clang14);

    image.notes.property[2] = GNU_PROPERTY_AARCH64_FEATURE_1_PAC;
    strcpy(image.comment, "Debian clang version 14.0.6");
    ck_assert_pstr_eq(read_whole(), NULL);
    ck_assert(!map.has_bti && map.has_clang14);
}

START_TEST(a_global_alias_names_the_function)
{
    make_image(&image, 1, 2);
    Elf64_Sym *alias = &image.symbols[1 + FUNCTIONS];
    *alias = image.symbols[1];
    alias->st_name = add_string(&image, SECTIONS + FUNCTIONS, "alias");
    ck_assert_pstr_eq(read_whole(), NULL);
    ck_assert_str_eq(sled_map_name(&map, 0), "f0");
    alias->st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC);
    ck_assert_pstr_eq(read_whole(), NULL);
    ck_assert_str_eq(sled_map_name(&map, 0), "alias");
}

START_TEST(an_alias_that_gcc_made_up_does_not)
{
    make_image(&image, 1, 2);
    Elf64_Sym *made_up = &image.symbols[_i ? 1 : 1 + FUNCTIONS];
    image.symbols[1 + FUNCTIONS] = image.symbols[1];
    made_up->st_name = add_string(&image, SECTIONS + FUNCTIONS, _i ? "f0.localalias" : ".LTHUNK0");
    made_up->st_info = ELF64_ST_INFO(_i ? STB_LOCAL : STB_GLOBAL, STT_FUNC);
    ck_assert_pstr_eq(read_whole(), NULL);
    ck_assert_str_eq(sled_map_name(&map, 0), "f0");
}

/* Two symbols at the first function's address, in a file from a linker that folds without a sign.
 */
static const struct {
    const char *first, *second;
    int second_binding;
    const char *name;
} namesakes[] = {
    {"pear", "apple", STB_LOCAL, "apple | pear"},
    {"same", "same", STB_LOCAL, "same"},
    {"real", "alias", STB_WEAK, "real"},
    {"f", "f.localalias", STB_LOCAL, "f"},
    {"f_v1", "f@V1", STB_LOCAL, "f_v1"},
    {"f.isra.0", "g.isra.0", STB_LOCAL, "f.isra.0 | g.isra.0"},
    {"_Z1fv", "_Z1gv", STB_WEAK, "_Z1fv | _Z1gv"},
    {"_ZN1AC2Ev", "_ZN1AC1Ev", STB_LOCAL, "_ZN1AC2Ev"},
    {"_ZN1BCI11AEi", "_ZN1BCI21AEi", STB_LOCAL, "_ZN1BCI11AEi"},
    {"_ZN1AD1Ev", "_ZN1AD2Ev", STB_LOCAL, "_ZN1AD1Ev"},
    {"_ZN1AIS5_EED1Ev", "_ZN1AIS5_EED2Ev", STB_LOCAL, "_ZN1AIS5_EED1Ev"},
    {"_ZN1AILm4EEC1Ev", "_ZN1AILm4EEC2Ev", STB_LOCAL, "_ZN1AILm4EEC1Ev"},
    {"_ZN1AD1Ev", "_ZN1AD0Ev", STB_LOCAL, "_ZN1AD0Ev | _ZN1AD1Ev"},
    {"_ZN1n3fD1Ev", "_ZN1n3fD2Ev", STB_LOCAL, "_ZN1n3fD1Ev | _ZN1n3fD2Ev"},
    {"readC1", "readC2", STB_LOCAL, "readC1 | readC2"},
};

START_TEST(folded_functions_keep_their_names_and_aliases_add_none)
{
    make_image(&image, 1, 2);
    Elf64_Sym *second = &image.symbols[1 + FUNCTIONS];
    *second = image.symbols[1];
    add_string(&image, SECTIONS, namesakes[_i].first);
    second->st_name = add_string(&image, SECTIONS + FUNCTIONS, namesakes[_i].second);
    second->st_info = (uint8_t)ELF64_ST_INFO(namesakes[_i].second_binding, STT_FUNC);
    ck_assert_pstr_eq(read_whole(), NULL);
    ck_assert_str_eq(sled_map_name(&map, 0), namesakes[_i].first);
    strcpy(image.comment, "Linker: LLD 22.1.8");
    ck_assert_pstr_eq(read_whole(), NULL);
    ck_assert_str_eq(sled_map_name(&map, 0), namesakes[_i].name);
}

/* The map lists random functions again, as gold and mold do for those that they fold. */
START_TEST(a_function_that_is_listed_again_has_its_sleds_once)
{
    uint64_t seed = (uint64_t)_i;
    make_image(&image, seed, 1);
    uint32_t listed[FUNCTIONS] = {0}, original[FUNCTIONS], ids = 0, distinct = 0;
    for (uint32_t i = 0, previous = FUNCTIONS; i < FUNCTIONS; previous = original[i++]) {
        original[i] =
            i && next_random(&seed) % 2 ? original[i - 1 - next_random(&seed) % i / 4] : i;
        memmove(&image.entries[(size_t)i * SLEDS_EACH],
                &image.entries[(size_t)original[i] * SLEDS_EACH],
                SLEDS_EACH * sizeof *image.entries);
        distinct += !listed[original[i]]++;
        ids += original[i] != previous;
    }
    ck_assert_pstr_eq(read_whole(), NULL);
    ck_assert_uint_eq(map.function_count, ids);
    ck_assert_uint_eq(map.sled_count, (size_t)distinct * SLEDS_EACH);
    ck_assert_uint_lt(distinct, ids);
    for (uint32_t i = 0, id = 0; i < FUNCTIONS; i++) {
        if (i && original[i] == original[i - 1])
            continue;
        char name[2 * NAME_SIZE];
        snprintf(name, sizeof name,
                 original[i] != i ? "f%u | (others)"
                 : listed[i] > 1  ? "f%u | (%u unnamed)"
                                  : "f%u",
                 original[i], listed[original[i]] - 1);
        ck_assert_str_eq(sled_map_name(&map, id), name);
        ck_assert_uint_eq(map.functions[id++].sled_count, original[i] == i ? SLEDS_EACH : 0);
    }
}

START_TEST(a_stripped_file_has_sleds_without_names)
{
    make_image(&image, 1, 2);
    image.sections[SYMBOLS].sh_type = SHT_NULL;
    ck_assert_pstr_eq(read_whole(), NULL);
    ck_assert_uint_eq(map.function_count, FUNCTIONS);
    ck_assert_str_eq(sled_map_name(&map, FUNCTIONS - 1), "");
}

START_TEST(a_file_without_sleds_has_an_empty_map)
{
    make_image(&image, 1, 2);
    if (_i)
        image.sections[MAP].sh_size = 0;
    else
        add_string(&image, MAP, ".rodata");
    ck_assert_pstr_eq(read_whole(), NULL);
    ck_assert_uint_eq(map.function_count, 0);
}

static void is_refused(const char *words)
{
    const char *failure = read_whole();
    ck_assert_msg(failure && strstr(failure, words), "'%s' is not about '%s'", failure, words);
    ck_assert_uint_eq(map.sled_count, 0);
    make_image(&image, 1, 2);
}

START_TEST(a_wrong_file_is_refused_with_the_reason)
{
    is_refused("not an ELF file");
    image.header.e_machine = EM_RISCV;
    is_refused("neither x86-64 nor AArch64");
    image.header.e_type = ET_REL;
    is_refused("not a linked executable");
    image.sections[MAP].sh_size--;
    is_refused("wrong size");
    image.sections[MAP].sh_type = SHT_NOBITS;
    is_refused("separate debug file");
    ck_assert_str_eq(sled_map_read_file(&map, "/no/such/file"), "No such file or directory");
    ck_assert_str_eq(sled_map_read_file(&map, "/"), "it is not an ELF file");
}

START_TEST(a_damaged_file_is_refused_or_gives_a_map_that_holds_together)
{
    uint64_t seed = (uint64_t)_i;
    size_t refused = 0, accepted = 0;
    for (int round = 0; round < 500; round++) {
        make_image(&image, seed, 2);
        for (int hit = 0; hit < 4; hit++) {
            /* Half of the hits land in the section headers, where they do the most harm. */
            size_t from = next_random(&seed) % 2 ? offsetof(struct image, sections) : 0;
            ((uint8_t *)&image)[from + next_random(&seed) % (sizeof image - from)] =
                (uint8_t)next_random(&seed);
        }
        size_t size = round % 10 ? sizeof image : next_random(&seed) % sizeof image;
        *(read_image(&map, &image, size) ? &refused : &accepted) += 1;
        uint32_t sleds = 0;
        bool sound = true;
        for (uint32_t i = 0; i < map.function_count; i++) {
            const struct sled_function *function = &map.functions[i];
            sound &= (function->sled_count ? function->first_sled == sleds
                                           : function->first_sled < sleds) &&
                     function->name < map.names_size &&
                     memchr(sled_map_name(&map, i), 0, map.names_size - function->name);
            sleds += function->sled_count;
        }
        ck_assert(sound && sleds == map.sled_count);
        sled_map_free(&map);
    }
    ck_assert(refused && accepted);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, functions_come_in_the_maps_order_with_their_sleds_and_names, 0, 12);
    tcase_add_test(tests, notes_give_the_build_id_and_bti);
    tcase_add_test(tests, a_global_alias_names_the_function);
    tcase_add_loop_test(tests, an_alias_that_gcc_made_up_does_not, 0, 2);
    tcase_add_loop_test(tests, folded_functions_keep_their_names_and_aliases_add_none, 0,
                        sizeof namesakes / sizeof *namesakes);
    tcase_add_loop_test(tests, a_function_that_is_listed_again_has_its_sleds_once, 0, 20);
    tcase_add_test(tests, a_stripped_file_has_sleds_without_names);
    tcase_add_loop_test(tests, a_file_without_sleds_has_an_empty_map, 0, 2);
    tcase_add_test(tests, a_wrong_file_is_refused_with_the_reason);
    tcase_add_loop_test(tests, a_damaged_file_is_refused_or_gives_a_map_that_holds_together, 0, 8);
}
