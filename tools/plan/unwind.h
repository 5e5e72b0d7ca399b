/* Writes the stubs' unwind tables. Each instruction has the rules of the one that it stands for, so
 * an unwinder sees a stub's frame as its function's. */
#ifndef TOOLS_PLAN_UNWIND_H
#define TOOLS_PLAN_UNWIND_H

#include "patcher/detours/plan.h"
#include "patcher/unwind/rules.h"
#include "tools/base/text.h"

struct unwind_entry {
    uint64_t code;  /* A stub's offset, or an island's address. */
    uint32_t entry; /* The offset of its FDE. */
};

struct unwind_list {
    struct unwind_entry *entries;
    size_t count;
};

struct unwind {
    uint16_t machine;
    struct text frames;
    struct unwind_list stubs, islands;
    size_t offset; /* In the stubs, from which `rules` hold. */
    struct rules rules;
};

void unwind_open(struct unwind *unwind, uint16_t machine);

/* For one stub. Offsets must not go down. */
void unwind_begin(struct unwind *unwind, size_t offset);
void unwind_set(struct unwind *unwind, size_t offset, const struct rules *rules);
void unwind_end(struct unwind *unwind, size_t offset);

/* The file's own table has no rules for an island, or those of the code that was there. */
void unwind_add_island(struct unwind *unwind, struct plan_range island, const struct rules *rules);

/* Appends the tables to the stubs and their links to `links`, and notes where they are. */
void unwind_close(struct unwind *unwind, struct text *stubs, struct text *links,
                  struct plan_header *header);

#endif
