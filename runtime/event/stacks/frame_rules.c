#include "runtime/event/stacks/frame_rules.h"

#include "fdr/base/search.h"
#include "runtime/os/memory.h"

#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

enum { FILES_MAX = 1 << 14, STUB_MAX = 1024 };

/* .eh_frame_hdr as every linker writes it. Its numbers count from its own start. */
enum { USUAL_ENCODINGS = 0x3b031b01 };
struct table {
    uint32_t encodings;
    int32_t frames;
    uint32_t count;
    struct {
        int32_t code, description;
    } rows[];
};

/* Only added to, under the loader's lock. A later file hides those that were unloaded for it. */
static struct file {
    uintptr_t start, end;
    const struct table *table;
} files[FILES_MAX];
static _Atomic uint32_t file_count;

static const struct file *file_at(uintptr_t code)
{
    for (const struct file *file = files + file_count; file-- > files;)
        if (code >= file->start && code < file->end)
            return file;
    return NULL;
}

static int note_file(struct dl_phdr_info *info, size_t size, void *counter)
{
    static unsigned long long loads;
    static size_t noted;
    size_t place = (*(size_t *)counter)++;
    (void)size;
    if (!place && loads == info->dlpi_adds)
        return 1;
    loads = info->dlpi_adds;
    /* Until a file is unloaded, the list only grows at its end. */
    if (!info->dlpi_subs && place < noted)
        return 0;
    noted = place + 1;
    struct file file = {0};
    for (const Elf64_Phdr *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++) {
        uintptr_t start = info->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_GNU_EH_FRAME)
            file.table = (const struct table *)start;
        if (part->p_type == PT_LOAD && part->p_flags & PF_X) {
            file.start = file.end ? file.start : start;
            file.end = start + part->p_memsz;
        }
    }
    const struct file *known = file_at(file.start);
    if (file.end && file_count < FILES_MAX && (!known || memcmp(known, &file, sizeof file) != 0)) {
        files[file_count] = file;
        file_count++;
    }
    return 0;
}

void frame_rules_note_files(void)
{
    dl_iterate_phdr(note_file, &(size_t){0});
}

/* An entry of .eh_frame, after its length. */
static struct dwarf_reader open_entry(const char *at)
{
    uint32_t size;
    memcpy(&size, at, sizeof size);
    return (struct dwarf_reader){{at + sizeof size, size}, (uintptr_t)at + sizeof size, false};
}

static void skip_block(struct dwarf_reader *reader)
{
    dwarf_take(reader, dwarf_leb128(reader, false));
}

/* Reads the part that many functions share. */
static bool read_common(struct dwarf_reader reader, struct frame_entry *entry,
                        uint64_t *return_column)
{
    dwarf_take(&reader, 5); /* Its id and version. */
    const char *letters = reader.left.start;
    dwarf_take(&reader, strlen(letters) + 1);
    entry->code_factor = (int32_t)dwarf_leb128(&reader, false);
    entry->data_factor = (int32_t)dwarf_leb128(&reader, true);
    *return_column = dwarf_leb128(&reader, false);
    skip_block(&reader);
    entry->initial = reader.left;
    return *letters == 'z' && !reader.failed;
}

static bool run_until(const struct frame_entry *entry, uintptr_t code, struct frame_rules *rules)
{
    struct rules_cursor cursor;
    rules_start(&cursor, entry);
    rules_copy(&rules->rules, rules_at(&cursor, code));
    rules->function = entry->start;
    return !cursor.failed;
}

enum rules_result frame_rules_at(uintptr_t code, const void **checked, struct frame_rules *rules)
{
    const struct file *file = file_at(code);
    const struct table *table = file ? file->table : NULL;
    /* The file may have been unloaded. */
    if (!table ||
        (table != *checked && compare_safely(&table->encodings, USUAL_ENCODINGS) != WORD_EQUAL))
        return RULES_UNKNOWN;
    *checked = table;
    uintptr_t origin = (uintptr_t)table, gap_start = file->start;
    size_t after = COUNT_BEFORE(i, table->count, origin + table->rows[i].code <= code);
    if (after) {
        struct dwarf_reader reader =
            open_entry((const char *)table + table->rows[after - 1].description);
        const char *common = reader.left.start;
        common -= dwarf_fixed(&reader, 4);
        /* Only the large code model writes the start in another way than as a 4-byte distance. */
        struct frame_entry entry = {.start =
                                        dwarf_pointer(&reader, DW_EH_PE_pcrel | DW_EH_PE_sdata4)};
        if (entry.start != origin + table->rows[after - 1].code)
            return RULES_UNKNOWN;
        gap_start = entry.start + dwarf_fixed(&reader, 4);
        skip_block(&reader);
        entry.program = reader.left;
        if (code < gap_start)
            return read_common(open_entry(common), &entry, &rules->return_column) &&
                           run_until(&entry, code, rules)
                       ? RULES_FOUND
                       : RULES_UNKNOWN;
    }
    uintptr_t gap_end = after < table->count ? origin + table->rows[after].code : file->end;
    return gap_end - gap_start <= STUB_MAX ? RULES_IN_STUB : RULES_UNKNOWN;
}
