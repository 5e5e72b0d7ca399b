#include "tools/report/lines.h"

#include "fdr/base/search.h"
#include "tools/base/array.h"
#include "tools/base/message.h"
#include "tools/names/debug_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct wanted {
    const struct module *module;
    uint64_t address;
    char **line;
    bool as_llvm_xray;
};

static int by_place(const void *a, const void *b)
{
    const struct wanted *left = a, *right = b;
    return left->module != right->module ? ORDER(left->module, right->module)
                                         : ORDER(left->address, right->address);
}

static size_t first_from(const struct wanted *wanted, size_t count, uint64_t address)
{
    return COUNT_BEFORE(i, count, wanted[i].address < address);
}

static Dwarf_Addr row_address(Dwarf_Lines *rows, size_t index)
{
    Dwarf_Addr address = 0;
    dwarf_lineaddr(dwarf_onesrcline(rows, index), &address);
    return address;
}

/* The first row from `address` on that has a line: libdw's own look-up gives an address's last row,
 * which is of the function's body or of no line. */
static Dwarf_Line *first_row_from(Dwarf_Die *unit, uint64_t address)
{
    Dwarf_Lines *rows;
    size_t count;
    if (dwarf_getsrclines(unit, &rows, &count))
        return NULL;
    for (size_t at = COUNT_BEFORE(i, count, row_address(rows, i) < address); at < count; at++) {
        Dwarf_Line *row = dwarf_onesrcline(rows, at);
        bool is_end;
        int number;
        if (!dwarf_lineendsequence(row, &is_end) && !is_end && !dwarf_lineno(row, &number) &&
            number)
            return row;
    }
    return NULL;
}

static void find_in_unit(Dwarf_Die *unit, const struct wanted *wanted)
{
    Dwarf_Line *line =
        (wanted->as_llvm_xray ? dwarf_getsrc_die : first_row_from)(unit, wanted->address);
    const char *file = dwarf_linesrc(line, NULL, NULL);
    int number;
    if (*wanted->line || !file || dwarf_lineno(line, &number))
        return;
    struct text text = {0};
    text_format(&text, "%s:%d", file, number);
    if (wanted->as_llvm_xray && !dwarf_linecol(line, &number))
        text_format(&text, ":%d", number);
    *wanted->line = text_string(&text);
}

/* libdw's own look-up by address needs .debug_aranges, which clang does not write. */
static void find_in_dwarf(Dwarf *dwarf, const struct wanted *wanted, size_t count)
{
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL);) {
        Dwarf_Addr base, start, end;
        for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;) {
            /* The linker moves the ranges of code that it discards to 0. */
            for (size_t i = first_from(wanted, count, start);
                 start && i < count && wanted[i].address < end; i++)
                find_in_unit(&die, &wanted[i]);
        }
    }
}

static bool is_same_build(Dwarf *dwarf, const struct module *module)
{
    const void *id;
    return !module->build_id_size ||
           (dwelf_elf_gnu_build_id(dwarf_getelf(dwarf), &id) == module->build_id_size &&
            !memcmp(id, module->build_id, module->build_id_size));
}

/* Closes the file. Returns NULL, or why there are no lines. */
static const char *find_in_file(int fd, const struct wanted *wanted, size_t count)
{
    if (fd < 0)
        return strerrordesc_np(errno);
    const char *trouble = NULL;
    Dwarf *dwarf = dwarf_begin(fd, DWARF_C_READ);
    if (!dwarf)
        trouble = "it has no debug information; build it with -g, or give --debug-dir";
    else if (!is_same_build(dwarf, wanted->module))
        trouble = "it has been rebuilt since the log was recorded; record again";
    else
        find_in_dwarf(dwarf, wanted, count);
    dwarf_end(dwarf);
    close(fd);
    return trouble;
}

static void find_in_module(const struct wanted *wanted, size_t count, struct words debug_dirs,
                           unsigned style)
{
    const struct module *module = wanted->module;
    int fd = open(module->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    const char *trouble = find_in_file(fd, wanted, count);
    if (trouble && find_in_file(open_debug_file(module, debug_dirs), wanted, count) &&
        !(style & LINES_QUIETLY))
        say("no source lines for %s: %s", module->path, trouble);
}

char **lines_find(const struct trace *trace, struct words debug_dirs, unsigned style)
{
    const struct function *functions = trace->functions;
    size_t count = trace->function_count;
    char **lines = array_new(count, sizeof *lines);
    struct wanted *wanted = array_new(count, sizeof *wanted);
    size_t wanted_count = 0;
    for (size_t i = 0; i < count; i++)
        if (functions[i].module)
            wanted[wanted_count++] = (struct wanted){functions[i].module, functions[i].address,
                                                     &lines[i], style & LINES_AS_LLVM_XRAY};
    if (!wanted_count && !(style & LINES_QUIETLY))
        say("no source lines: the log names no binary; give one with --instr_map");
    qsort(wanted, wanted_count, sizeof *wanted, by_place);

    for (size_t start = 0, end = 0; start < wanted_count; start = end) {
        while (end < wanted_count && wanted[end].module == wanted[start].module)
            end++;
        find_in_module(wanted + start, end - start, debug_dirs, style);
    }
    free(wanted);
    return lines;
}

void lines_free(char **lines, size_t count)
{
    for (size_t i = 0; lines && i < count; i++)
        free(lines[i]);
    free(lines);
}
