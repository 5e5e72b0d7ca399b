/* What a CPU's port of the planner supplies. Each function appends code to the stubs. */
#ifndef TOOLS_PLAN_ARCH_ARCH_H
#define TOOLS_PLAN_ARCH_ARCH_H

#include "patcher/detours/plan.h"
#include "patcher/sled_map.h"
#include "tools/code/flow.h"

enum { LINK_SIZE = 4, NO_LINK = 0 };

/* For a function that makes a call before there is room for a jump. That call is aimed at the
 * stub, which winds the stack back for the entry sled and then builds it again as it was. */
struct call_arch {
    /* How many bytes the node adds to the stack, if it does nothing else; otherwise 0. */
    uint32_t (*growth)(const struct node *node);

    /* Fills in a call of the same size that leads to its own end, and ends in a link. False if
     * there is none. */
    bool (*make_call)(const struct node *call, uint8_t bytes[WINDOW_SIZE_MAX]);

    /* Adds to the stack pointer. */
    void (*put_release)(struct text *code, int32_t bytes);

    /* Stores the call's return address at the stack pointer, and jumps to its callee. */
    void (*put_call_end)(struct text *code, const struct node *call, size_t links[2]);
};

struct stub_arch {
    const struct link_arch *links;
    uint8_t jump_size;
    uint8_t jump[WINDOW_SIZE_MAX]; /* It ends in a link, and leads to its own start. */
    uint8_t short_jump_size;       /* 0 if there is none. */
    uint8_t short_jump;            /* The byte before its distance. */
    uint8_t filler;
    const struct call_arch *calls; /* NULL if a jump always fits. */

    /* An idle sled, as a compiler would write it; one for an exit also returns as `node` does.
     * Returns its offset. */
    size_t (*put_sled)(struct text *code, enum sled_kind kind, const struct node *node);

    /* Where a sled that is on has, by turns, begun and ceased to keep the return address on the
     * stack, in `sled_push` bytes of its own. A 0 ends the list. */
    uint8_t sled_turns[5], sled_push;

    /* What jumps where the node's condition holds, up to the link at its end. That leads to the
     * place `jump_size` bytes before the end. */
    void (*put_branch)(struct text *code, const struct node *node);

    /* Any other instruction that can move. Returns its link's offset, or NO_LINK. */
    size_t (*put_copy)(struct text *code, const struct node *node);
};

extern const struct stub_arch stub_arch_x86_64, stub_arch_aarch64;

#endif
