#include "tools/values/picking.h"

#include "patcher/globs.h"
#include "tools/base/array.h"
#include "tools/base/message.h"
#include "tools/names/demangle.h"

#include <gelf.h>
#include <semaphore.h>
#include <stdlib.h>

struct symbol_table {
    Elf *elf;
    GElf_Shdr header;
    Elf_Data *symbols;
    struct glob_set **sets; /* One for each value of `args`. */
};

static void pick_function(struct picking *picking, const struct symbol_table *table,
                          const GElf_Sym *symbol, const char *name)
{
    struct picked function = {.address = symbol->st_value};
    if (picking->value_count && GELF_ST_BIND(symbol->st_info) != STB_LOCAL)
        table_set(&picking->globals, symbol->st_value, 1);
    for (size_t i = 0; i < picking->value_count; i++)
        function.matches |= (uint64_t)glob_set_match(table->sets[i], name) << i;
    if (picking->takes_libcalls && table->header.sh_type == SHT_DYNSYM)
        function.libcall = libcall_named(name);
    if (function.matches || function.libcall) {
        function.name = bytes_copy(bytes_of(name));
        ARRAY_ADD(picking->functions, picking->function_count) = function;
    }
}

/* Only one that can be written, and is as large as the smallest lock. */
static void pick_variable(struct picking *picking, const struct symbol_table *table,
                          const GElf_Sym *symbol, const char *name)
{
    GElf_Shdr section;
    struct text shown = {0};
    if (symbol->st_size < sizeof(sem_t) || starts_with(name, "_ZT") ||
        !gelf_getshdr(elf_getscn(table->elf, symbol->st_shndx), &section) ||
        !(section.sh_flags & SHF_WRITE))
        return;
    if (!demangle(name, false, &shown))
        text_add(&shown, name, strcspn(name + 1, ".@") + 1);
    ARRAY_ADD(picking->variables, picking->variable_count) = (struct picked){
        .address = symbol->st_value, .size = symbol->st_size, .name = text_string(&shown)};
}

static void pick_from(struct picking *picking, const struct symbol_table *table)
{
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(table->symbols, i, &symbol); i++) {
        const char *name = elf_strptr(table->elf, table->header.sh_link, symbol.st_name);
        if (!name || !*name || symbol.st_shndx == SHN_UNDEF)
            continue;
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
            pick_function(picking, table, &symbol, name);
        else if (GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && picking->takes_variables)
            pick_variable(picking, table, &symbol, name);
    }
}

void picking_add(struct picking *picking, Elf *elf)
{
    struct symbol_table table = {elf, {0}, NULL, array_new(picking->value_count, sizeof(void *))};
    for (size_t i = 0; i < picking->value_count; i++)
        if (!(table.sets[i] = glob_set_new(&picking->values[i].glob, 1)))
            fail(EXIT_FAILURE, "out of memory");
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &table.header) &&
            (table.header.sh_type == SHT_SYMTAB || table.header.sh_type == SHT_DYNSYM) &&
            (table.symbols = elf_getdata(section, NULL)))
            pick_from(picking, &table);
    for (size_t i = 0; i < picking->value_count; i++)
        glob_set_free(table.sets[i]);
    free(table.sets);
}

/* Of two names, that of a changed copy comes first, since it says more. */
static int compare(const void *a, const void *b)
{
    const struct picked *left = a, *right = b;
    int order = ORDER(left->address, right->address);
    order = order ? order : ORDER(!strchr(left->name, '.'), !strchr(right->name, '.'));
    order = order ? order : ORDER(strlen(left->name), strlen(right->name));
    return order ? order : strcmp(left->name, right->name);
}

static void merge(struct picked *items, size_t *count)
{
    size_t kept = 0;
    if (*count)
        qsort(items, *count, sizeof *items, compare);
    for (size_t i = 0; i < *count; i++) {
        if (!kept || items[kept - 1].address != items[i].address) {
            items[kept++] = items[i];
            continue;
        }
        items[kept - 1].matches |= items[i].matches;
        if (!items[kept - 1].libcall)
            items[kept - 1].libcall = items[i].libcall;
        free(items[i].name);
    }
    *count = kept;
}

void picking_sort(struct picking *picking)
{
    merge(picking->functions, &picking->function_count);
    merge(picking->variables, &picking->variable_count);
}

void picking_free(struct picking *picking)
{
    while (picking->function_count)
        free(picking->functions[--picking->function_count].name);
    while (picking->variable_count)
        free(picking->variables[--picking->variable_count].name);
    free(picking->functions);
    free(picking->variables);
    table_free(&picking->globals);
}
