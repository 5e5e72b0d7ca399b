#include "patcher/function_names.h"

#include "patcher/table.h"

#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { AHEAD = 16, CACHE_LINE = 64 };

/* GCC drops a call of a function that does nothing but prefetch. */
#define PREFETCHES __attribute__((always_inline)) static inline

struct namer {
    struct sled_map *map;
    size_t capacity; /* Of map->names. */
    const Elf64_Sym *symbols;
    size_t symbol_count;
    const char *strings;
    size_t strings_size; /* Ends with a zero, or is 0. */
    uint32_t *next;      /* By symbol: the next one at its address, or 0. */
    bool out_of_memory;
};

struct function_index function_index_new(size_t most_functions)
{
    size_t capacity = 2;
    while (capacity < most_functions + most_functions / 2 + 1)
        capacity *= 2;
    uint32_t *slots = table_allocate(capacity * sizeof *slots);
    return (struct function_index){slots ? memset(slots, 0, capacity * sizeof *slots) : NULL,
                                   capacity - 1};
}

static const char *name_of(const struct namer *namer, uint32_t symbol)
{
    size_t start = namer->symbols[symbol].st_name;
    return start < namer->strings_size ? namer->strings + start : "";
}

static void append(struct namer *namer, const char *text, size_t size)
{
    struct sled_map *map = namer->map;
    if (map->names_size + size > namer->capacity) {
        size_t capacity = 2 * namer->capacity + size + namer->strings_size + map->function_count;
        char *larger = capacity <= UINT32_MAX ? table_resize(map->names, capacity) : NULL;
        namer->out_of_memory |= !larger;
        if (!larger)
            return;
        map->names = larger;
        namer->capacity = capacity;
    }
    if (size)
        memcpy(map->names + map->names_size, text, size);
    map->names_size += size;
}

static void append_text(struct namer *namer, const char *text)
{
    append(namer, text, strlen(text));
}

/* Of aliases, people know the one that the compiler did not make up, and then the exported one. */
static int familiarity(const struct namer *namer, uint32_t symbol)
{
    return 2 * !strchr(name_of(namer, symbol), '.') +
           (ELF64_ST_BIND(namer->symbols[symbol].st_info) == STB_GLOBAL);
}

static uint32_t most_familiar(const struct namer *namer, uint32_t first)
{
    uint32_t best = first;
    for (uint32_t symbol = first; (symbol = namer->next[symbol]);)
        if (familiarity(namer, symbol) > familiarity(namer, best))
            best = symbol;
    return best;
}

/* Whether these digits are a substitution's, as in S5_, or a literal's, as in Lm4E. */
static bool is_plain_number(const char *digits, const char *end)
{
    return (*end == '_' && (digits[-1] == 'S' || digits[-1] == 'T')) ||
           (*end == 'E' && digits[-2] == 'L');
}

/* Whether name[at] is the digit of a constructor's C1 or a destructor's D2, and not the end of a
 * word from the source, which has its length before it. */
static bool is_variant_digit(const char *name, size_t at)
{
    if (!is_mangled(name) || at < strlen("_ZC") ||
        !(name[at - 1] == 'C' || name[at - 1] == 'D' || !strncmp(name + at - 2, "CI", 2)))
        return false;
    for (const char *digits = name; (digits = strpbrk(digits, "123456789")) < name + at;) {
        char *word;
        if (strtoul(digits, &word, 10) == (size_t)(name + at + 1 - word) &&
            !is_plain_number(digits, word))
            return false;
        digits = word;
    }
    return true;
}

/* Orders names as strcmp() does, but the two variants of a constructor or destructor are equal. */
static int compare_names(const char *a, const char *b)
{
    for (size_t at = 0;; at++) {
        if (a[at] == b[at] && a[at])
            continue;
        int left = a[at] == '2' && is_variant_digit(a, at) ? '1' : (unsigned char)a[at];
        int right = b[at] == '2' && is_variant_digit(b, at) ? '1' : (unsigned char)b[at];
        if (left != right || !left)
            return left - right;
    }
}

static int compare_symbols(const void *a, const void *b, void *namer)
{
    const char *left = name_of(namer, *(const uint32_t *)a);
    const char *right = name_of(namer, *(const uint32_t *)b);
    int order = compare_names(left, right);
    return order ? order : strcmp(left, right);
}

/* Such a name is given to a function that has another: by the compiler, or by `.symver`. */
static bool is_second_name(const char *name)
{
    return !*name || *name == '.' || strstr(name, ".localalias") || strchr(name, '@');
}

/* In C++, inline functions and templates are weak too. */
static bool may_be_weak_alias(const struct namer *namer, uint32_t symbol)
{
    return ELF64_ST_BIND(namer->symbols[symbol].st_info) == STB_WEAK &&
           !is_mangled(name_of(namer, symbol));
}

/* Fills `chosen` with the symbols that stand for functions of their own, and returns how many. */
static size_t choose_functions(const struct namer *namer, uint32_t first, uint32_t folded,
                               uint32_t *chosen)
{
    size_t count = 0;
    for (int weak = 0; weak <= 1 && count <= folded; weak++)
        for (uint32_t symbol = first; symbol; symbol = namer->next[symbol])
            if (!is_second_name(name_of(namer, symbol)) && may_be_weak_alias(namer, symbol) == weak)
                chosen[count++] = symbol;
    return count;
}

/* Writes the names of the functions that became this one, in order, each once. */
static void append_folded_names(struct namer *namer, uint32_t first, uint32_t folded)
{
    size_t count = 0;
    for (uint32_t symbol = first; symbol; symbol = namer->next[symbol])
        count++;
    uint32_t *chosen = calloc(count, sizeof *chosen);
    namer->out_of_memory |= !chosen;
    if (!chosen)
        return;
    count = choose_functions(namer, first, folded, chosen);
    qsort_r(chosen, count, sizeof *chosen, compare_symbols, namer);

    size_t distinct = 0, named = count;
    for (size_t i = 0; i < count; i++) {
        const char *name = name_of(namer, chosen[i]);
        const char *previous = distinct ? name_of(namer, chosen[distinct - 1]) : NULL;
        if (!previous || compare_names(previous, name) != 0)
            chosen[distinct++] = chosen[i];
        else
            named -= strcmp(previous, name) != 0;
    }
    if (distinct <= 1)
        append_text(namer, name_of(namer, most_familiar(namer, first)));
    for (size_t i = 0; distinct > 1 && i < distinct; i++) {
        append_text(namer, i ? SLED_NAME_SEPARATOR : "");
        append_text(namer, name_of(namer, chosen[i]));
    }
    /* mold keeps the symbol of only one, and gold drops those of static functions. */
    if (named && named <= folded) {
        char rest[sizeof SLED_NAME_SEPARATOR "(18446744073709551615 unnamed)"];
        snprintf(rest, sizeof rest, SLED_NAME_SEPARATOR "(%zu unnamed)", folded + 1 - named);
        append_text(namer, rest);
    }
    free(chosen);
}

/* GNU ld writes symbols in the order of their hashes. */
PREFETCHES void prefetch_function(const struct namer *namer, struct function_index index,
                                  size_t symbol)
{
    if (symbol < 2UL * AHEAD)
        return;
    const Elf64_Sym *later = &namer->symbols[symbol - AHEAD];
    __builtin_prefetch(&index.slots[function_index_start(index, later[-AHEAD].st_value)]);
    uint32_t number = index.slots[function_index_start(index, later->st_value)];
    __builtin_prefetch(&namer->map->functions[number - !!number]);
}

/* For now, each function's `name` becomes its first symbol, or 0. */
static void link_symbols(struct namer *namer, struct function_index index)
{
    struct sled_map *map = namer->map;
    for (uint32_t i = 0; i < map->function_count; i++)
        map->functions[i].name = 0;
    for (size_t i = namer->symbol_count; i-- > 1;) {
        const Elf64_Sym *symbol = &namer->symbols[i];
        prefetch_function(namer, index, i);
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF)
            continue;
        uint32_t number = *function_slot(index, map, symbol->st_value);
        if (!number)
            continue;
        struct sled_function *function = &map->functions[number - 1];
        if (function->name)
            namer->next[i] = function->name;
        function->name = (uint32_t)i;
    }
}

/* Symbols and their strings stand in no useful order. */
PREFETCHES void prefetch_name(const struct namer *namer, uint32_t function)
{
    const struct sled_function *functions = namer->map->functions;
    if (function + 2 * AHEAD >= namer->map->function_count)
        return;
    __builtin_prefetch(&namer->symbols[functions[function + 2 * AHEAD].name]);
    __builtin_prefetch(&namer->next[functions[function + AHEAD].name]);
    size_t start = namer->symbols[functions[function + AHEAD].name].st_name;
    for (size_t line = 0; line <= 2 && start + 2UL * CACHE_LINE < namer->strings_size; line++)
        __builtin_prefetch(namer->strings + start + line * CACHE_LINE);
}

/* A function that is listed again gets one of the names. All of them, each time, could take
 * gigabytes. */
static void append_repeated_name(struct namer *namer, const struct sled_function *original)
{
    const char *names = namer->map->names + original->name;
    const char *rest = names;
    size_t size = sled_name_next(&rest);
    char *first = strndup(names, size); /* Appending may move the names. */
    namer->out_of_memory |= !first;
    if (first && size) {
        append_text(namer, first);
        append_text(namer, SLED_NAME_SEPARATOR "(others)");
    }
    free(first);
}

static void name_function(struct namer *namer, struct function_index index, uint32_t number,
                          enum folding folding)
{
    struct sled_map *map = namer->map;
    struct sled_function *function = &map->functions[number];
    uint32_t first = function->name;
    function->name = (uint32_t)map->names_size;
    function->size = 0;
    if (first) {
        uint32_t best = most_familiar(namer, first);
        function->size = (uint32_t)namer->symbols[best].st_size;
        if (function->folded || (folding == FOLDING_HIDDEN && namer->next[first]))
            append_folded_names(namer, first, function->folded);
        else
            append_text(namer, name_of(namer, best));
    } else {
        uint32_t original = *function_slot(index, map, function->address) - 1;
        if (original != number)
            append_repeated_name(namer, &map->functions[original]);
    }
    append(namer, "", 1);
}

bool function_names_read(struct sled_map *map, struct function_index index, Elf *elf,
                         Elf_Scn *symbols, enum folding folding)
{
    GElf_Shdr header = {0};
    gelf_getshdr(symbols, &header);
    const Elf_Data *table = elf_getdata(symbols, NULL);
    const Elf_Data *strings = elf_getdata(elf_getscn(elf, header.sh_link), NULL);
    static const Elf64_Sym none;
    struct namer namer = {.map = map, .symbols = &none};
    if (table && table->d_buf && table->d_size >= sizeof(Elf64_Sym)) {
        namer.symbols = table->d_buf;
        namer.symbol_count = table->d_size / sizeof(Elf64_Sym);
    }
    const char *last =
        strings && strings->d_buf ? memrchr(strings->d_buf, 0, strings->d_size) : NULL;
    if (last) {
        namer.strings = strings->d_buf;
        namer.strings_size = (size_t)(last + 1 - namer.strings);
    }
    if (!(namer.next = calloc(namer.symbol_count + 1, sizeof *namer.next)))
        return false;
    link_symbols(&namer, index);
    for (uint32_t i = 0; i < map->function_count && !namer.out_of_memory; i++) {
        prefetch_name(&namer, i);
        name_function(&namer, index, i, folding);
    }
    free(namer.next);
    return !namer.out_of_memory;
}
