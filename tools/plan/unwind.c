#include "tools/plan/unwind.h"

#include "tools/base/array.h"

#include <stdlib.h>

enum { ALIGNMENT = 8, START_FIELD = 8, SIZE_FIELD = 12 };
enum { RELATIVE = DW_EH_PE_pcrel | DW_EH_PE_sdata4 };

static void put_byte(struct text *out, size_t byte)
{
    text_add(out, &(uint8_t){(uint8_t)byte}, 1);
}

static void put_word(struct text *out, size_t word)
{
    text_add(out, &(uint32_t){(uint32_t)word}, sizeof(uint32_t));
}

static void set_word(struct text *out, size_t at, size_t word)
{
    memcpy(out->start + at, &(uint32_t){(uint32_t)word}, sizeof(uint32_t));
}

/* It also reads as unsigned, if it is not negative. */
static void put_leb128(struct text *out, int64_t number)
{
    for (; number < -0x40 || number >= 0x40; number >>= 7)
        put_byte(out, (number & 0x7f) | 0x80);
    put_byte(out, number & 0x7f);
}

static void put_rule(struct text *out, const struct rule *rule)
{
    put_byte(out, rule->kind);
    if (rule->kind != DW_CFA_def_cfa_expression)
        put_byte(out, rule->column);
    switch (rule->kind) {
    case DW_CFA_def_cfa_expression:
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        put_leb128(out, (int64_t)rule->expression.size);
        text_add(out, rule->expression.start, rule->expression.size);
        break;
    case DW_CFA_undefined:
    case DW_CFA_same_value:
    case DW_CFA_restore_extended:
        break;
    default:
        put_leb128(out, rule->offset);
    }
}

static void end_entry(struct text *frames, size_t start)
{
    while (frames->size % ALIGNMENT)
        put_byte(frames, DW_CFA_nop);
    set_word(frames, start, frames->size - start - sizeof(uint32_t));
}

void unwind_open(struct unwind *unwind, uint16_t machine)
{
    *unwind = (struct unwind){.machine = machine};
    /* Size, id, version, augmentation, both factors, the return column, and augmentation data. */
    const uint8_t head[] = {
        0, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 1, rules_return_column(machine), 1, RELATIVE};
    text_add(&unwind->frames, head, sizeof head);
    rules_on_entry(&unwind->rules, machine);
    put_rule(&unwind->frames, &unwind->rules.frame);
    for (size_t i = 0; i < unwind->rules.count; i++)
        put_rule(&unwind->frames, &unwind->rules.columns[i]);
    end_entry(&unwind->frames, 0);
}

static void begin_entry(struct unwind *unwind, struct unwind_list *list, uint64_t offset)
{
    struct text *frames = &unwind->frames;
    ARRAY_ADD(list->entries, list->count) = (struct unwind_entry){offset, (uint32_t)frames->size};
    put_word(frames, 0);
    put_word(frames, frames->size); /* Back to the CIE. */
    put_word(frames, 0);
    put_word(frames, 0);
    put_byte(frames, 0); /* No augmentation data. */
    unwind->offset = offset;
    rules_on_entry(&unwind->rules, unwind->machine);
}

void unwind_begin(struct unwind *unwind, size_t offset)
{
    begin_entry(unwind, &unwind->stubs, offset);
}

static void advance(struct unwind *unwind, size_t offset)
{
    size_t distance = offset - unwind->offset;
    if (distance > 0x3f) {
        put_byte(&unwind->frames, DW_CFA_advance_loc4);
        put_word(&unwind->frames, distance);
    } else if (distance) {
        put_byte(&unwind->frames, DW_CFA_advance_loc | distance);
    }
    unwind->offset = offset;
}

static void change(struct unwind *unwind, size_t offset, const struct rule *old,
                   const struct rule *rule)
{
    if (old->kind == rule->kind && old->column == rule->column && old->offset == rule->offset &&
        old->expression.start == rule->expression.start)
        return;
    advance(unwind, offset);
    put_rule(&unwind->frames, rule);
}

void unwind_set(struct unwind *unwind, size_t offset, const struct rules *rules)
{
    static const struct rule none;
    const struct rules *old = &unwind->rules;
    change(unwind, offset, &old->frame, &rules->frame);
    for (const struct rule *rule = rules->columns; rule < rules->columns + rules->count; rule++) {
        const struct rule *before = rules_find(old, rule->column);
        change(unwind, offset, before ? before : &none, rule);
    }
    for (const struct rule *rule = old->columns; rule < old->columns + old->count; rule++)
        if (!rules_find(rules, rule->column))
            change(unwind, offset, rule,
                   &(struct rule){.kind = DW_CFA_restore_extended, .column = rule->column});
    if (old->is_return_signed != rules->is_return_signed) {
        advance(unwind, offset);
        put_byte(&unwind->frames, DW_CFA_AARCH64_negate_ra_state);
    }
    rules_copy(&unwind->rules, rules);
}

static void end_last_entry(struct unwind *unwind, const struct unwind_list *list, uint64_t end)
{
    const struct unwind_entry *last = &list->entries[list->count - 1];
    set_word(&unwind->frames, last->entry + SIZE_FIELD, end - last->code);
    end_entry(&unwind->frames, last->entry);
}

void unwind_end(struct unwind *unwind, size_t offset)
{
    end_last_entry(unwind, &unwind->stubs, offset);
}

void unwind_add_island(struct unwind *unwind, struct plan_range island, const struct rules *rules)
{
    begin_entry(unwind, &unwind->islands, island.address);
    unwind_set(unwind, island.address, rules);
    end_last_entry(unwind, &unwind->islands, island.address + island.size);
}

static int compare_entries(const void *a, const void *b)
{
    return ORDER(((const struct unwind_entry *)a)->code, ((const struct unwind_entry *)b)->code);
}

static size_t index_size(const struct unwind_list *list)
{
    return sizeof(struct plan_index) + list->count * sizeof(struct plan_index_entry);
}

/* `links` is given if the code lies in the file. */
static void put_index(struct unwind *unwind, struct unwind_list *list, size_t frames,
                      struct text *stubs, struct text *links)
{
    size_t start = stubs->size;
    struct plan_index index = {1,
                               {RELATIVE, DW_EH_PE_udata4, DW_EH_PE_datarel | DW_EH_PE_sdata4},
                               (int32_t)(frames - start - offsetof(struct plan_index, frames)),
                               (uint32_t)list->count};
    text_add(stubs, &index, sizeof index);
    if (!list->entries)
        return;
    qsort(list->entries, list->count, sizeof *list->entries, compare_entries);
    for (size_t i = 0; i < list->count; i++) {
        struct unwind_entry entry = list->entries[i];
        size_t start_field = frames + entry.entry + START_FIELD;
        if (links) {
            put_word(links, stubs->size);
            put_word(links, start_field);
        }
        put_word(stubs, entry.code - start);
        put_word(stubs, frames + entry.entry - start);
        set_word(&unwind->frames, entry.entry + START_FIELD, entry.code - start_field);
    }
    free(list->entries);
}

void unwind_close(struct unwind *unwind, struct text *stubs, struct text *links,
                  struct plan_header *header)
{
    while (stubs->size % ALIGNMENT)
        put_byte(stubs, 0);
    size_t frames = stubs->size + index_size(&unwind->stubs) + index_size(&unwind->islands);
    header->frame_index = (uint32_t)stubs->size;
    put_index(unwind, &unwind->stubs, frames, stubs, NULL);
    header->island_index = (uint32_t)stubs->size;
    put_index(unwind, &unwind->islands, frames, stubs, links);
    put_word(&unwind->frames, 0); /* The end. */
    text_add(stubs, unwind->frames.start, unwind->frames.size);
    header->frames = (uint32_t)frames;
    header->stubs_size = (uint32_t)stubs->size;
    text_free(&unwind->frames);
}
