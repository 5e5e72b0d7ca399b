/* Chooses where a function's detours begin, and which of its instructions move to its stub. */
#ifndef TOOLS_PLAN_WINDOWS_H
#define TOOLS_PLAN_WINDOWS_H

#include "tools/plan/arch/arch.h"

/* Each allows what the ones before it do. */
enum effort {
    EFFORT_JUMPS,
    EFFORT_PADDING, /* A short jump to an island in padding nearby. */
    EFFORT_HOSTS,   /* To an island in instructions that move only to make room. */
    EFFORT_COUNT,
};

struct window {
    uint64_t address;
    uint64_t island;  /* Where a short jump leads. */
    uint64_t padding; /* It takes the free padding from here to its end. */
    uint32_t node;    /* The one whose copy it leads to. */
    uint8_t size;
    uint8_t flags; /* Those of a plan_window. */
};

/* MOVED: with the windows in, only the node's copy runs. */
enum { NODE_MOVED = 1, NODE_OVERWRITTEN = 2 };

/* Set `survey` and `arch`, and leave the rest zero. */
struct windows {
    struct survey *survey;
    const struct stub_arch *arch;
    const struct flow *flow;
    enum effort effort;
    uint32_t entry;      /* The node that the entry sled goes before. */
    uint32_t entry_call; /* The call that leads to the entry sled, if no jump does; or NO_NODE. */
    uint8_t *states;     /* By node. */
    struct window *items;
    size_t count;
};

/* Returns NULL, having taken the padding that it uses from the survey; or why there is no way. */
const char *windows_choose(struct windows *windows, const struct flow *flow, enum effort effort);
void windows_free(struct windows *windows);

#endif
