/* The control flow of one function: its instructions, how each is reached, and its ways out. */
#ifndef TOOLS_CODE_FLOW_H
#define TOOLS_CODE_FLOW_H

#include "tools/code/survey.h"

enum { NO_NODE = UINT32_MAX };

struct node {
    struct instruction instruction;
    const uint8_t *bytes;
    uint32_t target;       /* The node that a direct jump within the function leads to. */
    uint32_t first_source; /* The nodes whose target this is, linked by next_source. */
    uint32_t next_source;
    bool starts_part;
    bool has_inner_mark; /* Its bytes may not change. */
    bool is_anchor;      /* Control may arrive from a place that is not a node. */
    bool follows_on;     /* Control may arrive from the node before. */
    bool is_frameless;   /* By the unwind table. */
    bool is_exit;        /* A return or a tail call. */
};

/* All zero before the first use. */
struct flow {
    const struct survey *survey;
    const struct part *function;
    struct node *nodes; /* The function's own, then the cold parts'. */
    uint32_t count, first_cold;
    size_t capacity;
    uint32_t stack_copies,
        stack_sources; /* Registers that the stack pointer goes to, and comes from. */
    /* Why the nodes may lack a way in or out, or why no sled may stand at one; or NULL. */
    const char *refusal;
};

void flow_read(struct flow *flow, const struct survey *survey, uint32_t function);
void flow_free(struct flow *flow);

/* The node that starts at the address, or NO_NODE. */
uint32_t flow_node_at(const struct flow *flow, uint64_t address);

static inline bool node_is_entered(const struct node *node)
{
    return node->is_anchor || node->first_source != NO_NODE;
}

static inline bool node_is_reached(const struct node *node)
{
    return node->follows_on || node_is_entered(node);
}

#endif
