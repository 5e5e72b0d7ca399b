#include "tools/stats/groups.h"

#include "tools/base/array.h"

#include <stdlib.h>

static void remember_name(struct groups *groups, const char *name)
{
    for (size_t i = 0; i < groups->other_name_count; i++)
        if (!strcmp(groups->other_names[i], name))
            return;
    ARRAY_ADD(groups->other_names, groups->other_name_count) = name;
}

static bool find_value(struct groups *groups, const struct batch *batch, const struct call *call,
                       struct value *found)
{
    struct value values[FDR_FIELDS_MAX + 1];
    size_t count = call_values(batch, call, values);
    const struct note *note = call->note_count ? &batch->notes[call->first_note] : NULL;
    if (note && note->kind == NOTE_DETAIL)
        values[count++] =
            (struct value){"detail", FDR_VALUE_TEXT,
                           note->cut_from ? FDR_VALUE_CUT : FDR_VALUE_WHOLE, .text = note->data};
    for (size_t i = 0; i < count; i++) {
        if (!strcmp(values[i].name, groups->name)) {
            *found = values[i];
            return true;
        }
        if (!groups->count)
            remember_name(groups, values[i].name);
    }
    return false;
}

uint32_t groups_enter(struct groups *groups, const struct batch *batch, const struct call *call,
                      uint32_t function)
{
    struct value value;
    if (!(call->note_count || call->flags & CALL_HAS_EXTRA) ||
        !find_value(groups, batch, call, &value))
        return NO_GROUP;
    struct text *texts = &groups->texts;
    size_t offset = texts->size;
    text_value_raw(texts, &value);
    const char *start = text_string(texts) + offset;
    struct group group = {function, (uint32_t)(texts->size - offset), offset,
                          value_is_number(&value)};
    uint64_t key = table_hash(start, group.size) + ((uint64_t)function << 32);
    for (uint32_t number; (number = table_get(&groups->by_hash, key)); key++) {
        struct bytes known = group_value(groups, number - 1);
        if (groups->items[number - 1].function == function && known.size == group.size &&
            !memcmp(known.start, start, group.size)) {
            texts->size = offset;
            return number - 1;
        }
    }
    ARRAY_ADD(groups->items, groups->count) = group;
    table_set(&groups->by_hash, key, (uint32_t)groups->count);
    return (uint32_t)groups->count - 1;
}

void groups_free(struct groups *groups)
{
    free(groups->items);
    free(groups->other_names);
    text_free(&groups->texts);
    table_free(&groups->by_hash);
}
