#include "patcher/edits.h"

#include <stdlib.h>
#include <string.h>

bool edits_are_possible, edits_will_undo;

void edits_add(struct edits *edits, uint32_t group, uintptr_t address, const void *bytes,
               size_t size, unsigned flags)
{
    if (edits->count == edits->capacity) {
        size_t capacity = 2 * edits->capacity + 256;
        struct attach_edit *items = realloc(edits->items, capacity * sizeof *items);
        edits->lacks_memory |= !items;
        if (!items)
            return;
        edits->items = items;
        edits->capacity = capacity;
    }
    struct attach_edit *edit = &edits->items[edits->count++];
    *edit = (struct attach_edit){address, group, (uint8_t)size, (uint8_t)flags, {0}};
    memcpy(edit->bytes, bytes, size);
}

void edits_ask(struct edits *edits)
{
    if (edits->count && !edits->lacks_memory)
        attach_ask(FAVOUR_EDIT, edits->items, edits->count);
    free(edits->items);
    *edits = (struct edits){0};
}
