#include "tools/values/recipes.h"

#include "fdr/base/search.h"
#include "patcher/arch.h"
#include "tools/base/array.h"
#include "tools/base/message.h"
#include "tools/base/table.h"
#include "tools/names/debug_file.h"
#include "tools/names/demangle.h"
#include "tools/values/dwarf/functions.h"
#include "tools/values/fields.h"
#include "tools/values/picking.h"

#include <elfutils/libdwelf.h>
#include <fnmatch.h>
#include <gelf.h>
#include <stdlib.h>
#include <sys/param.h>

/* Such as endbr64, which may stand before an entry sled. */
enum { LANDING_PAD_MAX = 8 };

struct work {
    const struct convention *convention;
    struct picking picking;
    struct changes changes;
    struct table bodies;  /* From a function's address to the size of its start and entry sled. */
    Dwarf_Die *dies;      /* For each picked function; zeros if DWARF lacks it. */
    struct table by_name; /* From the hash of a picked function's name to its number, from 1. */
    struct text recipes;
    bool is_done;
    uint64_t suited;                 /* The values of `args` that some function has in full. */
    struct text first_why[ARGS_MAX]; /* For each, the first complaint. */
};

/* The first picked function at or above this address. */
static size_t first_from(const struct picking *picking, uint64_t address)
{
    return COUNT_BEFORE(i, picking->function_count, picking->functions[i].address < address);
}

/* When GCC finds two functions equal, one keeps its code but gets no address in DWARF. */
static void note_function_by_name(struct work *work, Dwarf_Die *die)
{
    Dwarf_Die unit;
    const char *name =
        dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &(Dwarf_Attribute){0}));
    name = name ? name : die_name(*die);
    uint32_t number = table_get(&work->by_name, table_hash(name, strlen(name)));
    if (number && !work->dies[number - 1].addr && !dwarf_hasattr(die, DW_AT_declaration) &&
        (die_flag(*die, DW_AT_external) ||
         dwarf_haspc(dwarf_diecu(die, &unit, NULL, NULL),
                     work->picking.functions[number - 1].address) > 0))
        work->dies[number - 1] = *die;
}

/* A function's first range begins at its entry. Its cold part has a symbol, too. */
static void note_function(void *context, Dwarf_Die *die)
{
    struct work *work = context;
    Dwarf_Addr base, start, end;
    if (dwarf_ranges(die, 0, &base, &start, &end) <= 0) {
        note_function_by_name(work, die);
        return;
    }
    size_t at = first_from(&work->picking, start);
    if (at < work->picking.function_count && work->picking.functions[at].address == start &&
        !die_has_code(work->dies[at]))
        work->dies[at] = *die;
}

/* Under link-time optimisation, the units that describe the sources have no code. */
static bool may_have_picked_function(void *context, Dwarf_Die *unit)
{
    const struct picking *picking = &((struct work *)context)->picking;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(unit, at, &base, &start, &end)) > 0;)
        if (first_from(picking, start) < first_from(picking, end))
            return true;
    return !die_has_code(*unit);
}

static void add_value(struct draft *draft, const struct signature *signature,
                      const struct args_value *value, struct text *why)
{
    if (value->mistake)
        text_put(why, value->mistake);
    else if (!value->expression_count && signature->has_dwarf)
        fields_add_all(draft, signature);
    else if (!value->expression_count)
        text_put(why, "it has no debug information; install its debug file or build with -g, or "
                      "name what to record, as in GLOB@arg1,arg2/s,retval");
    for (size_t i = 0; !value->mistake && i < value->expression_count; i++) {
        struct text other = {0};
        fields_add(draft, signature, &value->expressions[i], why->size ? &other : why);
        text_free(&other);
    }
}

static void complain(struct text *text, const struct args_value *value, const char *symbol,
                     const char *why)
{
    if (text->size)
        return;
    text_format(text, "args='%s' does not suit ", value->text);
    if (!demangle(symbol, false, text))
        text_put(text, symbol);
    text_format(text, ": %s", why);
}

static void add_recipe(struct work *work, const struct picked *function, Dwarf_Die die)
{
    struct draft draft = {.address = function->address, .matches = function->matches};
    struct signature signature = {.convention = work->convention, .symbol = function->name};
    if (function->libcall)
        libcall_add_fields(&draft, function->libcall, work->convention);
    if (die.addr)
        signature_read(
            &signature, die,
            (struct entry){function->address,
                           function->address + table_get(&work->bodies, function->address)},
            &work->changes);
    for (size_t i = 0; i < work->picking.value_count; i++) {
        const struct args_value *value = &work->picking.values[i];
        struct text why = {0};
        if (!(function->matches >> i & 1) || (function->libcall && !value->expression_count))
            continue;
        add_value(&draft, &signature, value, &why);
        work->suited |= (uint64_t)!why.size << i;
        if (why.size)
            complain(&draft.complaint, value, function->name, text_string(&why));
        /* A glob may match by chance in a program that only starts the one that is meant. */
        if (why.size && (die.addr || !strpbrk(value->glob, "*?[")))
            complain(&work->first_why[i], value, function->name, text_string(&why));
        text_free(&why);
    }
    draft_finish(&draft, &work->recipes);
    free(signature.parameters);
}

/* dwz moves what several files share into another, which libdw opens without a check. */
static Dwarf *open_dwarf(Elf *elf)
{
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    const void *wanted, *found;
    ssize_t size = dwarf ? dwelf_dwarf_gnu_debugaltlink(dwarf, &(const char *){NULL}, &wanted) : 0;
    if (size <= 0 || (dwarf_getalt(dwarf) &&
                      dwelf_elf_gnu_build_id(dwarf_getelf(dwarf_getalt(dwarf)), &found) == size &&
                      !memcmp(found, wanted, (size_t)size)))
        return dwarf;
    dwarf_end(dwarf);
    return NULL;
}

/* `elf` has the DWARF, or is NULL. */
static void add_recipes(struct work *work, Elf *elf)
{
    struct picking *picking = &work->picking;
    bool needs_dwarf = false;
    picking_sort(picking);
    for (uint32_t i = 0; i < picking->function_count; i++) {
        const char *name = picking->functions[i].name;
        needs_dwarf |= picking->functions[i].matches != 0;
        table_set(&work->by_name, table_hash(name, strlen(name)), i + 1);
    }
    Dwarf *dwarf = elf && needs_dwarf ? open_dwarf(elf) : NULL;
    work->dies = array_new(picking->function_count, sizeof *work->dies);
    work->changes.dwarf = dwarf;
    types_come_from(dwarf);
    if (dwarf)
        functions_walk(dwarf,
                       &(struct function_walk){may_have_picked_function, note_function, work});
    for (size_t i = 0; i < picking->function_count; i++)
        if (!strstr(picking->functions[i].name, ".cold"))
            add_recipe(work, &picking->functions[i], work->dies[i]);
    types_come_from(NULL);
    changes_free(&work->changes);
    dwarf_end(dwarf);
    free(work->dies);
    work->is_done = true;
}

static bool has_dwarf(Elf *elf)
{
    size_t names;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         !elf_getshdrstrndx(elf, &names) && (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && header.sh_type != SHT_NOBITS &&
            (!strcmp(name, ".debug_info") || !strcmp(name, ".zdebug_info")))
            return true;
    }
    return false;
}

static bool take_file(const struct elf_file *file, enum debug_source source, void *pointer)
{
    struct work *work = pointer;
    if (source == DEBUG_OWN_FILE)
        return false;
    picking_add(&work->picking, file->elf);
    if (has_dwarf(file->elf))
        add_recipes(work, file->elf);
    return work->is_done;
}

static bool is_c_library(const char *path)
{
    const char *name = basename(path);
    return !fnmatch("lib@(c|pthread)[.-]*", name, FNM_EXTMATCH);
}

static void measure_entry_sleds(struct work *work, Elf *elf)
{
    struct sled_map map;
    uint32_t count = sled_map_read(&map, elf) ? 0 : map.function_count;
    for (const struct sled_function *each = map.functions; count--; each++) {
        const struct sled *sled = &map.sleds[each->first_sled];
        if (each->sled_count &&
            (sled->kind == SLED_ENTRY || sled->kind == SLED_ENTRY_WITH_ARGUMENT) &&
            sled->address - each->address <= LANDING_PAD_MAX)
            table_set(
                &work->bodies, each->address,
                (uint32_t)(sled->address - each->address + sled_arch_of(&map)->size(sled->kind)));
    }
    sled_map_free(&map);
}

static void make(const struct recipes_request *request, struct work *work)
{
    Elf *elf = request->file->elf;
    const Elf64_Ehdr *header = elf64_getehdr(elf);
    const void *build_id = NULL;
    ssize_t build_id_size = dwelf_elf_gnu_build_id(elf, &build_id);
    struct module module = {request->path, build_id, (uint32_t)MAX(build_id_size, 0), false};
    work->convention =
        header && header->e_machine == EM_AARCH64 ? &convention_aarch64 : &convention_x86_64;
    work->changes = (struct changes){.elf = elf, .globals = &work->picking.globals};
    work->picking.takes_variables = request->libcalls;
    work->picking.takes_libcalls = request->libcalls && is_c_library(request->path);
    picking_add(&work->picking, elf);
    if (request->args.count)
        measure_entry_sleds(work, elf);
    if (has_dwarf(elf))
        add_recipes(work, elf);
    else
        debug_files_search(
            &(struct debug_search){&module, NULL, request->pid, {0}, take_file, work});
    if (!work->is_done)
        add_recipes(work, NULL);
}

static void start(struct work *work, struct words args)
{
    size_t count = MIN(args.count, ARGS_MAX);
    struct args_value *values = array_new(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = args_value_parse(args.items[i]);
    *work = (struct work){.picking = {.values = values, .value_count = count}};
}

static void finish(struct work *work)
{
    struct args_value *values = (struct args_value *)work->picking.values;
    for (size_t i = 0; i < work->picking.value_count; i++) {
        args_value_free(&values[i]);
        text_free(&work->first_why[i]);
    }
    free(values);
    picking_free(&work->picking);
    table_free(&work->bodies);
    table_free(&work->by_name);
    text_free(&work->recipes);
}

void recipes_make(const struct recipes_request *request, struct text *reply)
{
    struct work work;
    start(&work, request->args);
    make(request, &work);
    const struct picked *variables = work.picking.variables;
    struct recipes_reply head = {work.recipes.size, work.picking.variable_count};
    text_add(reply, &head, sizeof head);
    text_add(reply, work.recipes.start, work.recipes.size);
    uint64_t name = head.variable_count * sizeof(struct variable);
    for (size_t i = 0; i < head.variable_count; name += strlen(variables[i++].name) + 1)
        text_add(reply, &(struct variable){variables[i].address, variables[i].size, name},
                 sizeof(struct variable));
    for (size_t i = 0; i < head.variable_count; i++)
        text_add(reply, variables[i].name, strlen(variables[i].name) + 1);
    finish(&work);
}

void recipes_check(const option_args *given, const char *path, pid_t pid)
{
    if (!given->count)
        return;
    struct words args = {(const char **)given->items, given->count};
    struct work work;
    start(&work, args);
    for (size_t i = 0; i < work.picking.value_count; i++)
        if (work.picking.values[i].mistake)
            fail(EXIT_USAGE, "bad option args=%s: %s", args.items[i],
                 work.picking.values[i].mistake);
    struct elf_file file = pid ? elf_file_open("/proc/%d/exe", pid) : elf_file_open("%s", path);
    if (file.elf && elf64_getehdr(file.elf))
        make(&(struct recipes_request){&file, path, pid, args, false}, &work);
    for (size_t i = 0; i < work.picking.value_count; i++)
        if (!(work.suited >> i & 1) && work.first_why[i].size)
            fail(EXIT_USAGE, "%s", text_string(&work.first_why[i]));
    elf_file_close(&file);
    finish(&work);
}
