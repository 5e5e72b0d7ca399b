/* What a CPU's port of the planner supplies. Each function appends code to the stubs. */
#ifndef TOOLS_PLAN_ARCH_ARCH_H
#define TOOLS_PLAN_ARCH_ARCH_H

#include "patcher/detours/plan.h"
#include "patcher/sled_map.h"
#include "tools/code/flow.h"

enum { LINK_SIZE = 4, NO_LINK = 0 };

struct stub_arch {
    const struct link_arch *links;
    uint8_t jump_size;
    uint8_t jump[WINDOW_SIZE_MAX]; /* It ends in a link, and leads to its own start. */
    uint8_t short_jump_size;       /* 0 if there is none. */
    uint8_t short_jump;            /* The byte before its distance. */
    uint8_t filler;

    /* An idle sled, as a compiler would write it; one for an exit also returns as `node` does.
     * Returns its offset. */
    size_t (*put_sled)(struct text *code, enum sled_kind kind, const struct node *node);

    /* What jumps where the node's condition holds, up to the link at its end. That leads to the
     * place `jump_size` bytes before the end. */
    void (*put_branch)(struct text *code, const struct node *node);

    /* Any other instruction that can move. Returns its link's offset, or NO_LINK. */
    size_t (*put_copy)(struct text *code, const struct node *node);
};

extern const struct stub_arch stub_arch_x86_64, stub_arch_aarch64;

#endif
