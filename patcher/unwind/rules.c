#include "patcher/unwind/rules.h"

#include <stddef.h>

const struct rule *rules_find(const struct rules *rules, uint8_t column)
{
    for (size_t i = 0; i < rules->count; i++)
        if (rules->columns[i].column == column)
            return &rules->columns[i];
    return NULL;
}

void rules_copy(struct rules *to, const struct rules *from)
{
    memcpy(to, from, offsetof(struct rules, columns) + from->count * sizeof *from->columns);
}

void rules_on_entry(struct rules *rules, uint16_t machine)
{
    bool is_x86 = machine == EM_X86_64;
    rules->frame =
        (struct rule){.kind = DW_CFA_def_cfa_sf, .column = is_x86 ? 7 : 31, .offset = is_x86 * 8L};
    rules->is_return_signed = false;
    rules->count = is_x86;
    rules->columns[0] = (struct rule){
        .kind = DW_CFA_offset_extended_sf, .column = rules_return_column(machine), .offset = -8};
}

static uint8_t read_column(struct rules_cursor *cursor)
{
    uint64_t column = dwarf_leb128(&cursor->reader, false);
    cursor->failed |= column > INT8_MAX;
    return column & INT8_MAX;
}

static int64_t read_factored(struct rules_cursor *cursor, bool is_signed)
{
    return (int64_t)(dwarf_leb128(&cursor->reader, is_signed) *
                     (uint64_t)cursor->entry->data_factor);
}

static struct bytes read_expression(struct rules_cursor *cursor)
{
    uint64_t size = dwarf_leb128(&cursor->reader, false);
    const char *start = dwarf_take(&cursor->reader, size);
    return (struct bytes){start, start ? size : 0};
}

static void set_rule(struct rules_cursor *cursor, struct rule rule)
{
    struct rules *rules = &cursor->now;
    const struct rule *old = rules_find(rules, rule.column);
    if (old)
        rules->columns[old - rules->columns] = rule;
    else if (rules->count < RULES_MAX)
        rules->columns[rules->count++] = rule;
    else
        cursor->failed = true;
}

static void restore_rule(struct rules_cursor *cursor, uint8_t column)
{
    struct rules *rules = &cursor->now;
    const struct rule *initial = rules_find(&cursor->initial, column), *old;
    if (initial)
        set_rule(cursor, *initial);
    else if ((old = rules_find(rules, column)))
        rules->columns[old - rules->columns] = rules->columns[--rules->count];
}

static void run_column_instruction(struct rules_cursor *cursor, uint8_t code)
{
    struct rule rule = {.kind = code, .column = read_column(cursor)};
    switch (code) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        rule.kind = DW_CFA_offset_extended_sf;
        rule.offset = read_factored(cursor, code == rule.kind);
        break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        rule.kind = DW_CFA_val_offset_sf;
        rule.offset = read_factored(cursor, code == rule.kind);
        break;
    case DW_CFA_register:
        rule.offset = read_column(cursor);
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        rule.expression = read_expression(cursor);
        break;
    case DW_CFA_restore_extended:
        restore_rule(cursor, rule.column);
        return;
    default:
        cursor->failed |= code != DW_CFA_undefined && code != DW_CFA_same_value;
    }
    set_rule(cursor, rule);
}

static void run_instruction(struct rules_cursor *cursor)
{
    struct dwarf_reader *reader = &cursor->reader;
    struct rule *frame = &cursor->now.frame;
    uint8_t code = (uint8_t)dwarf_fixed(reader, 1), low = code & 0x3f;
    uint64_t factor = (uint64_t)cursor->entry->code_factor;
    switch (code & 0xc0 ? code & 0xc0 : code) {
    case DW_CFA_nop:
        break;
    case DW_CFA_advance_loc:
        cursor->address += low * factor;
        break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        cursor->address += dwarf_fixed(reader, 1U << (code - DW_CFA_advance_loc1)) * factor;
        break;
    case DW_CFA_offset:
        set_rule(cursor, (struct rule){.kind = DW_CFA_offset_extended_sf,
                                       .column = low,
                                       .offset = read_factored(cursor, false)});
        break;
    case DW_CFA_restore:
        restore_rule(cursor, low);
        break;
    case DW_CFA_remember_state:
        if (!(cursor->failed |= cursor->depth == REMEMBERED_MAX))
            rules_copy(&cursor->remembered[cursor->depth++], &cursor->now);
        break;
    case DW_CFA_restore_state:
        if (!(cursor->failed |= !cursor->depth))
            rules_copy(&cursor->now, &cursor->remembered[--cursor->depth]);
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
        *frame = (struct rule){DW_CFA_def_cfa_sf, read_column(cursor), frame->offset, {0}};
        if (code == DW_CFA_def_cfa_register)
            break;
        /* Fall through. */
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        frame->offset = code == DW_CFA_def_cfa || code == DW_CFA_def_cfa_offset
                            ? (int64_t)dwarf_leb128(reader, false)
                            : read_factored(cursor, true);
        break;
    case DW_CFA_def_cfa_expression:
        frame->kind = code;
        frame->expression = read_expression(cursor);
        break;
    case DW_CFA_AARCH64_negate_ra_state:
        cursor->now.is_return_signed ^= true;
        break;
    case DW_CFA_GNU_args_size:
        dwarf_leb128(reader, false);
        break;
    default:
        run_column_instruction(cursor, code);
    }
    cursor->failed |= reader->failed;
}

const struct rules *rules_at(struct rules_cursor *cursor, uint64_t address)
{
    while (cursor->address <= address && cursor->reader.left.size && !cursor->failed)
        run_instruction(cursor);
    return &cursor->now;
}

void rules_start(struct rules_cursor *cursor, const struct frame_entry *entry)
{
    cursor->now.frame = (struct rule){0};
    cursor->now.is_return_signed = cursor->failed = false;
    cursor->now.count = cursor->initial.count = cursor->depth = 0;
    cursor->entry = entry;
    cursor->address = entry->start;
    cursor->reader = (struct dwarf_reader){.left = entry->initial};
    rules_copy(&cursor->initial, rules_at(cursor, entry->start));
    cursor->reader = (struct dwarf_reader){.left = entry->program};
}
