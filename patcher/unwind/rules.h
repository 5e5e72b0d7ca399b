/* Runs call frame instructions: the rules by which an unwinder finds the caller, at each address.
 * libdw would run them from the start for every address, and the runtime cannot use it. */
#ifndef PATCHER_UNWIND_RULES_H
#define PATCHER_UNWIND_RULES_H

#include "patcher/unwind/dwarf_reader.h"

#include <elf.h>

/* What one FDE says, with what it takes from its CIE. */
struct frame_entry {
    uint64_t start, end;
    uint64_t exception_table;      /* The LSDA's address, or 0. */
    struct bytes initial, program; /* Call frame instructions. */
    int32_t code_factor, data_factor;
    bool is_unusual; /* A signal frame, or one with another return column or signing key. */
};

struct rule {
    /* The instruction that states it with `offset` in bytes: DW_CFA_def_cfa_sf,
     * DW_CFA_offset_extended_sf, DW_CFA_val_offset_sf, or one that has no offset. */
    uint8_t kind;
    uint8_t column;
    int64_t offset; /* For DW_CFA_register, the other column. */
    struct bytes expression;
};

enum { RULES_MAX = 40, REMEMBERED_MAX = 8 };

struct rules {
    struct rule frame; /* For the CFA, the caller's stack pointer. */
    bool is_return_signed;
    size_t count;
    struct rule columns[RULES_MAX];
};

struct rules_cursor {
    struct rules now;
    bool failed; /* An instruction is damaged or unknown. */
    const struct frame_entry *entry;
    struct dwarf_reader reader;
    uint64_t address; /* From which the instructions that are left apply. */
    size_t depth;
    struct rules initial, remembered[REMEMBERED_MAX];
};

void rules_start(struct rules_cursor *cursor, const struct frame_entry *entry);

/* Addresses must not go down. */
const struct rules *rules_at(struct rules_cursor *cursor, uint64_t address);

/* NULL if the column has no rule. */
const struct rule *rules_find(const struct rules *rules, uint8_t column);

/* Copies only the part in use. */
void rules_copy(struct rules *to, const struct rules *from);

/* The rules that hold at a function's first instruction. */
void rules_on_entry(struct rules *rules, uint16_t machine);

static inline uint8_t rules_return_column(uint16_t machine)
{
    return machine == EM_X86_64 ? 16 : 30;
}

static inline bool rules_follow_stack_pointer(const struct rules *rules, uint16_t machine)
{
    return rules->frame.kind == DW_CFA_def_cfa_sf &&
           rules->frame.column == (machine == EM_X86_64 ? 7 : 31);
}

/* Also if the frame is found by an expression, as in a function that aligns its stack. */
static inline bool rules_follow_frame_pointer(const struct rules *rules, uint16_t machine)
{
    return rules->frame.kind != DW_CFA_def_cfa_sf ||
           rules->frame.column == (machine == EM_X86_64 ? 6 : 29);
}

/* Whether the stack pointer is where it was on entry. */
static inline bool rules_are_frameless(const struct rules *rules, uint16_t machine)
{
    return rules_follow_stack_pointer(rules, machine) &&
           rules->frame.offset == (machine == EM_X86_64 ? 8 : 0);
}

#endif
