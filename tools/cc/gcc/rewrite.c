#include "tools/cc/gcc/rewrite.h"

#include "patcher/sled_map.h"
#include "tools/base/message.h"
#include "tools/cc/argv.h"
#include "tools/cc/gcc/exits.h"
#include "tools/cc/gcc/map_names.h"

#include <libiberty/libiberty.h>
#include <stdlib.h>

struct rewriter {
    const struct dialect *dialect;
    const struct choice *choice;
    FILE *out;
    size_t sleds; /* Numbers the labels. */

    /* A map section is tied to a label in the code's section, and is discarded with that section.
     * Neighbours share one. */
    const char *section, *anchored_section;
    size_t anchor;
    bool numbers_sections;

    struct argv files; /* The .file directives, which -g writes. */
};

struct function {
    struct lines lines; /* From its label to its .size directive, with any cold part. */
    struct exits exits;
    enum sled_kind entry_kind;
    bool is_always;
    size_t number; /* Of its entry sled. Those of its exits follow. */
};

static void write_line(const struct rewriter *rewriter, const char *text)
{
    fputs_unlocked(text, rewriter->out);
    putc_unlocked('\n', rewriter->out);
}

static bool is_code(const struct line *line)
{
    return line->kind == LINE_INSTRUCTION || line->kind == LINE_INLINE_ASSEMBLY ||
           is_jump_label(line);
}

static size_t first_code(struct lines lines, size_t from)
{
    while (from + 1 < lines.count && !is_code(&lines.list[from]))
        from++;
    return from;
}

/* The entry sled goes inside the unwind and line tables, and before any loop's head. */
static size_t line_before_entry(struct lines lines)
{
    size_t found = 0;
    bool has_location = false;
    for (size_t i = 0, end = first_code(lines, 0); i < end; i++) {
        const char *text = lines.list[i].text;
        if (after(text, "\t.cfi_startproc"))
            return i;
        if (after(text, ".LFB") || (after(text, "\t.loc ") && !has_location))
            found = i;
        has_location |= after(text, "\t.loc ") != NULL;
    }
    return found;
}

/* GDB finds the end of an unoptimised prologue by matching its first instructions, which the sled
 * displaces, unless the line table marks it. Returns the line to mark, or 0. */
static size_t prologue_end(struct lines lines, size_t first_instruction)
{
    const char *first = lines.list[first_instruction].text;
    if (after(first, "\tpushq\t%rbp") || after(first, "\tpush\trbp"))
        for (size_t i = first_instruction; i < lines.count; i++)
            if (after(lines.list[i].text, "\t.loc "))
                return i;
    return 0;
}

static bool ends_code(const char *text)
{
    return after(text, "\t.cfi_endproc") || after(text, ".LFE") || after(text, "\t.size\t");
}

static bool is_last_code(struct lines lines, size_t index)
{
    const struct line *line = &lines.list[index + 1];
    while (!is_code(line) && !ends_code(line->text))
        line++;
    return !is_code(line);
}

static bool stays_in_line(const struct rewriter *rewriter, const struct function *function,
                          size_t exit)
{
    return rewriter->dialect->may_grow ||
           is_last_code(function->lines, function->exits.list[exit].line);
}

static void write_exit(const struct rewriter *rewriter, const struct function *function,
                       size_t index)
{
    struct exit exit = function->exits.list[index];
    rewriter->dialect->write_sled(rewriter->out, function->number + 1 + index, exit.kind,
                                  function->lines.list[exit.line].text);
}

/* -mharden-sls puts these after a return or an indirect jump. */
static bool is_speculation_barrier(const char *text)
{
    return after(text, "\tdsb\tsy") || after(text, "\tisb") || strcmp(text, "\tsb") == 0;
}

/* Gives moved code the source line that it had. */
static void repeat_location(const struct rewriter *rewriter, struct lines lines, size_t index)
{
    const char *location = NULL;
    while (rewriter->files.count > 1 && index &&
           !(location = after(lines.list[index].text, "\t.loc ")))
        index--;
    if (location)
        fprintf(rewriter->out, "\t.loc %.*s\n", (int)strspn(location, "0123456789 "), location);
}

/* Where code may not grow, an exit becomes a branch of the same size to its sled, which follows
 * the function. The frame is gone by then, so the unwind rules are those of a function's start,
 * but for a return address that is still signed. */
static void write_moved_exits(const struct rewriter *rewriter, const struct function *function,
                              size_t from, size_t to, bool unwinds)
{
    for (size_t i = from; i < to; i++) {
        if (stays_in_line(rewriter, function, i))
            continue;
        const struct line *line = &function->lines.list[function->exits.list[i].line];
        if (unwinds)
            fprintf(rewriter->out, "\t.cfi_startproc\n%s%s",
                    after(line->text, "\tretab") ? "\t.cfi_b_key_frame\n" : "",
                    after(line->text, "\treta") ? "\t.cfi_window_save\n" : "");
        repeat_location(rewriter, function->lines, function->exits.list[i].line);
        write_exit(rewriter, function, i);
        for (const struct line *next = line + 1; is_speculation_barrier(next->text); next++)
            write_line(rewriter, next->text);
        if (unwinds)
            write_line(rewriter, "\t.cfi_endproc");
    }
}

static void write_body(const struct rewriter *rewriter, const struct function *function)
{
    const struct dialect *dialect = rewriter->dialect;
    struct lines lines = function->lines;
    size_t entry = line_before_entry(lines), first = first_code(lines, 0);
    const char *pad = dialect->landing_pad(lines.list[first].text);
    bool moves_pad = rewriter->choice->wants_entries && pad && after(lines.list[first].text, pad);
    size_t marked = prologue_end(lines, moves_pad ? first_code(lines, first + 1) : first);

    size_t exit = 0, written = 0;
    bool is_cold = false;
    for (size_t i = 0; i < lines.count; i++) {
        const char *text = lines.list[i].text;
        is_cold |= lines.list[i].kind == LINE_LABEL && strstr(text, ".cold");
        if (ends_code(text) && !is_code(&lines.list[i])) {
            bool unwinds = after(text, "\t.cfi_endproc");
            if (unwinds)
                write_line(rewriter, text);
            write_moved_exits(rewriter, function, written, exit, unwinds);
            written = exit;
            if (!unwinds)
                write_line(rewriter, text);
        } else if (exit < function->exits.count && function->exits.list[exit].line == i) {
            /* The reference keeps the linker from folding this part with another function's. */
            if (is_cold)
                fprintf(rewriter->out, "\t.reloc\t., %s, .Lluge_function%zu\n",
                        dialect->no_relocation, function->number);
            if (stays_in_line(rewriter, function, exit))
                write_exit(rewriter, function, exit);
            else
                fprintf(rewriter->out, "\tb\t.Lluge_sled%zu\n", function->number + 1 + exit);
            exit++;
        } else if (marked && i == marked) {
            fprintf(rewriter->out, "%s prologue_end\n", text);
        } else if (!(moves_pad && i == first)) {
            write_line(rewriter, text);
        }
        if (i == 0)
            fprintf(rewriter->out, ".Lluge_function%zu:\n", function->number);
        if (i == entry && rewriter->choice->wants_entries) {
            if (pad)
                write_line(rewriter, pad);
            dialect->write_sled(rewriter->out, function->number, function->entry_kind, NULL);
        }
    }
}

static void write_map_entry(const struct rewriter *rewriter, const struct function *function,
                            size_t sled, enum sled_kind kind)
{
    fprintf(rewriter->out,
            "\t.quad\t.Lluge_sled%zu-.\n\t.quad\t.Lluge_function%zu-.\n"
            "\t.byte\t%d,%d,2\n\t.zero\t13\n",
            sled, function->number, kind, function->is_always);
}

/* "o" ties the map to the code's section, and "?" puts it in that section's COMDAT group. */
static void write_map(struct rewriter *rewriter, const struct function *function)
{
    if (!rewriter->section || !rewriter->anchored_section ||
        strcmp(rewriter->section, rewriter->anchored_section) != 0) {
        rewriter->anchored_section = rewriter->section;
        rewriter->anchor = function->number;
    }
    if (rewriter->numbers_sections)
        fprintf(rewriter->out, "\t.pushsection\t" NUMBERED_MAP_SECTION "%zu", rewriter->anchor);
    else
        fputs("\t.pushsection\t" MAP_SECTION, rewriter->out);
    fprintf(rewriter->out, ",\"ao?\",@progbits,.Lluge_function%zu\n", rewriter->anchor);
    if (rewriter->choice->wants_entries)
        write_map_entry(rewriter, function, function->number, function->entry_kind);
    for (size_t i = 0; i < function->exits.count; i++)
        write_map_entry(rewriter, function, function->number + 1 + i, function->exits.list[i].kind);
    write_line(rewriter, "\t.popsection");
}

static void report_obstacle(const struct rewriter *rewriter, const char *name, const char *obstacle)
{
    say("%s is left untraced: %s; LUGE_NO_TRACE before it silences this", name, obstacle);
    fputs("\t.pushsection\t" UNTRACED_SECTION ",\"MS\",@progbits,1\n\t.string\t\"", rewriter->out);
    for (const char *at = name; *at; at++)
        fprintf(rewriter->out, "\\%03o", (unsigned char)*at);
    fprintf(rewriter->out, ": %s\"\n\t.popsection\n", obstacle);
}

/* The file of the function's first .loc directive. The caller frees it. */
static char *source_file(const struct rewriter *rewriter, struct lines lines)
{
    const char *location = NULL;
    for (size_t i = 0; i < lines.count && !location && rewriter->choice->has_file_rules; i++)
        location = after(lines.list[i].text, "\t.loc ");
    for (size_t i = 0; location && i < rewriter->files.count; i++) {
        const char *file = rewriter->files.list[i], *quote = strchr(file, '"');
        if (quote && strtoul(file, NULL, 10) == strtoul(location, NULL, 10))
            return xstrndup(quote + 1, strcspn(quote + 1, "\""));
    }
    return xstrdup("");
}

/* Returns false, with no code written, if the function is to stay as it is. */
static bool add_sleds(struct rewriter *rewriter, struct lines lines, const struct facts *facts)
{
    struct function function = {lines, exits_find(lines, rewriter->dialect),
                                .number = rewriter->sleds};
    char *file = source_file(rewriter, lines);
    enum wish wish = choice_make(rewriter->choice, facts, file, function.exits.instructions);
    free(file);
    const char *obstacle = facts->is_naked ? "it is naked" : function.exits.obstacle;
    if (wish != WISH_NEVER && obstacle)
        report_obstacle(rewriter, facts->name, obstacle);
    bool adds = wish != WISH_NEVER && !obstacle;
    if (adds) {
        function.is_always = wish != WISH_NONE;
        bool logs_argument = facts->logs_argument || wish == WISH_ALWAYS_WITH_ARGUMENT;
        function.entry_kind = logs_argument ? SLED_ENTRY_WITH_ARGUMENT : SLED_ENTRY;
        if (!rewriter->choice->wants_exits)
            function.exits.count = 0;
        rewriter->sleds += 1 + function.exits.count;
        write_body(rewriter, &function);
        write_map(rewriter, &function);
    }
    free(function.exits.list);
    return adds;
}

/* The lines of the function that starts at `start`; none if no function does. */
static struct lines function_at(struct lines all, size_t start, struct facts_table table,
                                const struct facts **facts)
{
    struct line *first = &all.list[start];
    if (first->kind != LINE_LABEL || after(first->text, ".L"))
        return (struct lines){0};
    char *name = xstrndup(first->text, strcspn(first->text, ":"));
    *facts = facts_find(table, name);
    free(name);
    for (size_t i = start; *facts && i < all.count; i++) {
        const char *rest = after(all.list[i].text, "\t.size\t");
        if (all.list[i].kind == LINE_OTHER && rest && (rest = after(rest, (*facts)->name)) &&
            *rest == ',')
            return (struct lines){first, i + 1 - start};
    }
    return (struct lines){0};
}

static void note_directives(struct rewriter *rewriter, struct lines lines)
{
    for (const struct line *line = lines.list; line < lines.list + lines.count; line++) {
        if (line->kind == LINE_INLINE_ASSEMBLY && strstr(line->text, "section"))
            rewriter->section = NULL;
        else if (after(line->text, "\t.section") || after(line->text, "\t.text"))
            rewriter->section = line->text;
        else if (after(line->text, "\t.file "))
            ARGV_ADD(&rewriter->files, after(line->text, "\t.file "));
    }
}

void rewrite(char *assembly, const struct dialect *dialect, const struct choice *choice,
             struct facts_table table, FILE *out)
{
    struct rewriter rewriter = {.dialect = dialect,
                                .choice = choice,
                                .out = out,
                                .numbers_sections = map_names_may_be_numbered()};
    struct lines all = lines_split(assembly, dialect);
    for (size_t i = 0; i < all.count;) {
        const struct facts *facts = NULL;
        struct lines function = function_at(all, i, table, &facts);
        struct lines step = function.count ? function : (struct lines){&all.list[i], 1};
        note_directives(&rewriter, step);
        if (!function.count || !add_sleds(&rewriter, function, facts))
            for (size_t j = 0; j < step.count; j++)
                write_line(&rewriter, step.list[j].text);
        i += step.count;
    }
    free(all.list);
    free(rewriter.files.list);
}
