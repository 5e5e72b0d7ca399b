/* Writes the stubs' unwind tables. Each instruction has the rules of the one that it stands for, so
 * an unwinder sees a stub's frame as its function's. */
#ifndef TOOLS_PLAN_UNWIND_H
#define TOOLS_PLAN_UNWIND_H

#include "patcher/detours/plan.h"
#include "tools/code/rules.h"

struct unwind_entry {
    uint32_t code, entry; /* Offsets of a stub, and of its FDE. */
};

struct unwind {
    uint16_t machine;
    struct text frames;
    struct unwind_entry *entries;
    size_t entry_count;
    size_t offset; /* In the stubs, from which `rules` hold. */
    struct rules rules;
};

void unwind_open(struct unwind *unwind, uint16_t machine);

/* For one stub. Offsets must not go down. */
void unwind_begin(struct unwind *unwind, size_t offset);
void unwind_set(struct unwind *unwind, size_t offset, const struct rules *rules);
void unwind_end(struct unwind *unwind, size_t offset);

/* Appends the tables to the stubs, and notes where they are. */
void unwind_close(struct unwind *unwind, struct text *stubs, struct plan_header *header);

#endif
