/* Changes to code that are safe only while every thread is stopped. `luge attach` makes them for
 * us; see fdr/protocol/attach.h. Context: as for live.h. */
#ifndef PATCHER_EDITS_H
#define PATCHER_EDITS_H

#include "fdr/protocol/attach.h"

#include <stdbool.h>
#include <stddef.h>

/* Set while `luge attach` watches this thread. */
extern bool edits_are_possible;

/* Set while it is attached, so that sleds_undo() can put back what the compiler wrote. */
extern bool edits_will_undo;

/* All zeros is an empty list. */
struct edits {
    struct attach_edit *items;
    size_t count, capacity;
    bool lacks_memory;
};

void edits_add(struct edits *edits, uint32_t group, uintptr_t address, const void *bytes,
               size_t size, unsigned flags);

/* Asks for them, and frees the list. Any of them may not have been made. */
void edits_ask(struct edits *edits);

#endif
