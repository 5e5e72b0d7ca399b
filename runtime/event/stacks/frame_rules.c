#include "runtime/event/stacks/frame_rules.h"

#include "fdr/base/search.h"
#include "runtime/os/memory.h"

#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

enum { FILES_MAX = 1 << 14, STUB_MAX = 1024, STATES_MAX = 4 };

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

struct cursor {
    const uint8_t *at, *end;
};

static uint64_t take_fixed(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, cursor->at, size);
    cursor->at += size;
    return value;
}

static uint64_t take_number(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0, byte;
    do {
        byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80 && shift < 63);
    return is_signed && byte & 0x40 ? value | UINT64_MAX << shift : value;
}

static void skip_block(struct cursor *cursor)
{
    uint64_t size = take_number(cursor, false);
    cursor->at += size;
}

static struct cursor open_entry(const uint8_t *at)
{
    struct cursor cursor = {at, NULL};
    uint64_t size = take_fixed(&cursor, 4);
    cursor.end = cursor.at + size;
    return cursor;
}

/* DWARF's call frame instructions. The last three hold an operand in their low six bits. */
enum {
    NOP = 0x00,
    ADVANCE_1 = 0x02,
    ADVANCE_2,
    ADVANCE_4,
    OFFSET_EXTENDED,
    RESTORE_EXTENDED,
    UNDEFINED,
    SAME_VALUE,
    REGISTER,
    REMEMBER_STATE,
    RESTORE_STATE,
    DEFINE_FRAME,
    DEFINE_FRAME_REGISTER,
    DEFINE_FRAME_OFFSET,
    DEFINE_FRAME_EXPRESSION,
    EXPRESSION,
    OFFSET_EXTENDED_SIGNED,
    VALUE_EXPRESSION = 0x16,
    TOGGLE_SIGNING = 0x2d,
    ARGUMENTS_SIZE,
    ADVANCE = 0x40,
    OFFSET = 0x80,
    RESTORE = 0xc0,
};

struct machine {
    uintptr_t code;
    uint64_t code_unit, data_unit;
    struct frame_rules *rules, initial, states[STATES_MAX];
    uint32_t state_count;
};

static void set_rule(struct machine *machine, uint64_t number, struct register_rule rule)
{
    if (number < REGISTER_COUNT)
        machine->rules->registers[number] = rule;
}

static bool run_for_register(struct machine *machine, struct cursor *cursor, unsigned operation,
                             uint64_t number)
{
    struct register_rule rule = {RULE_SAME, 0};
    switch (operation) {
    case OFFSET:
    case OFFSET_EXTENDED:
    case OFFSET_EXTENDED_SIGNED:
        rule.kind = RULE_SAVED;
        rule.value = (int32_t)(take_number(cursor, operation == OFFSET_EXTENDED_SIGNED) *
                               machine->data_unit);
        break;
    case RESTORE:
    case RESTORE_EXTENDED:
        rule = machine->initial.registers[number % REGISTER_COUNT];
        break;
    case UNDEFINED:
        rule.kind = RULE_UNDEFINED;
        break;
    case REGISTER:
        rule = (struct register_rule){RULE_MOVED, (int32_t)take_number(cursor, false)};
        break;
    case EXPRESSION:
    case VALUE_EXPRESSION:
        skip_block(cursor);
        rule.kind = RULE_UNKNOWN;
        break;
    case SAME_VALUE:
        break;
    default:
        return false;
    }
    set_rule(machine, number, rule);
    return true;
}

static bool run_one(struct machine *machine, struct cursor *cursor)
{
    struct frame_rules *rules = machine->rules;
    unsigned byte = *cursor->at++, operation = byte < ADVANCE ? byte : byte & RESTORE;
    switch (operation) {
    case ADVANCE:
        machine->code += (byte - ADVANCE) * machine->code_unit;
        return true;
    case ADVANCE_1:
    case ADVANCE_2:
    case ADVANCE_4:
        machine->code += take_fixed(cursor, 1U << (operation - ADVANCE_1)) * machine->code_unit;
        return true;
    case REMEMBER_STATE:
        machine->states[machine->state_count % STATES_MAX] = *rules;
        return machine->state_count++ < STATES_MAX;
    case RESTORE_STATE:
        *rules = machine->states[--machine->state_count % STATES_MAX];
        return machine->state_count < STATES_MAX;
    case DEFINE_FRAME:
    case DEFINE_FRAME_REGISTER:
    case DEFINE_FRAME_OFFSET:
        if (operation != DEFINE_FRAME_OFFSET)
            rules->base_register = take_number(cursor, false);
        if (operation != DEFINE_FRAME_REGISTER)
            rules->offset = (int64_t)take_number(cursor, false);
        return true;
    case DEFINE_FRAME_EXPRESSION:
        skip_block(cursor);
        rules->base_register = REGISTER_COUNT;
        return true;
    case ARGUMENTS_SIZE:
        take_number(cursor, false);
        return true;
    case NOP:
    case TOGGLE_SIGNING:
        return true;
    default:
        return run_for_register(machine, cursor, operation,
                                byte < ADVANCE ? take_number(cursor, false) : byte - operation);
    }
}

static bool run_until(struct machine *machine, struct cursor cursor, uintptr_t code)
{
    while (cursor.at < cursor.end && machine->code <= code)
        if (!run_one(machine, &cursor))
            return false;
    return true;
}

/* Runs the part that many functions share. */
static bool run_common(struct machine *machine, struct cursor cursor)
{
    cursor.at += 5; /* Its id and version. */
    const char *letters = (const char *)cursor.at;
    cursor.at += strlen(letters) + 1;
    machine->code_unit = take_number(&cursor, false);
    machine->data_unit = take_number(&cursor, true);
    *machine->rules = (struct frame_rules){.return_register = take_number(&cursor, false)};
    if (*letters != 'z')
        return false;
    skip_block(&cursor);
    machine->initial = *machine->rules;
    bool known = run_until(machine, cursor, UINTPTR_MAX);
    machine->initial = *machine->rules;
    return known;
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
        struct machine machine;
        machine.code = origin + table->rows[after - 1].code;
        machine.rules = rules;
        machine.state_count = 0;
        struct cursor cursor =
            open_entry((const uint8_t *)table + table->rows[after - 1].description);
        const uint8_t *common = cursor.at;
        common -= take_fixed(&cursor, 4);
        /* Only the large code model writes the start in another way than as a 4-byte distance. */
        uintptr_t start = (uintptr_t)cursor.at;
        if (start + (int32_t)take_fixed(&cursor, 4) != machine.code)
            return RULES_UNKNOWN;
        gap_start = machine.code + take_fixed(&cursor, 4);
        skip_block(&cursor);
        if (code < gap_start) {
            bool known =
                run_common(&machine, open_entry(common)) && run_until(&machine, cursor, code);
            rules->function = origin + table->rows[after - 1].code;
            return known ? RULES_FOUND : RULES_UNKNOWN;
        }
    }
    uintptr_t gap_end = after < table->count ? origin + table->rows[after].code : file->end;
    return gap_end - gap_start <= STUB_MAX ? RULES_IN_STUB : RULES_UNKNOWN;
}
