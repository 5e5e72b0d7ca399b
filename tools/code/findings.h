/* What the steps of a survey hand to each other. */
#ifndef TOOLS_CODE_FINDINGS_H
#define TOOLS_CODE_FINDINGS_H

#include "tools/code/survey.h"

enum link_kind {
    LINK_JUMP,
    LINK_BRANCH,  /* Conditional, or by a table or an exception. */
    LINK_ADDRESS, /* Taken, relative to the program counter. */
    LINK_MEMORY,
    LINK_CONSTANT,
    LINK_JUMP_TABLE, /* A jump through a table at a constant address. */
    LINK_FLAGS,      /* A call after which the flags are read. */
};

struct link {
    uint64_t to;
    uint32_t from; /* A part, or NO_PART for code outside all. */
    uint8_t kind;
};

struct span {
    uint64_t start, end;
};

struct findings {
    struct link *jumps; /* That leave their part. */
    struct link *references;
    struct span *paddings; /* After an instruction that does not go on. */
    size_t jump_count, reference_count, padding_count;
    bool are_references_sorted;
};

/* Decodes all code once. */
void sweep_code(struct survey *survey, struct findings *findings);

/* Marks what symbols, pointers, jump tables and exception tables lead to. */
void mark_targets(struct survey *survey, struct findings *findings);

/* Gives each cold part to its function. */
void find_owners(struct survey *survey, const struct findings *findings);

#endif
