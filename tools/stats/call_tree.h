/* Calls and all that they call, summed by their path from the outermost, in bounded memory. A
 * recursion is folded: the third call of a function on one path counts for the second. All zero is
 * empty. */
#ifndef TOOLS_STATS_CALL_TREE_H
#define TOOLS_STATS_CALL_TREE_H

#include "tools/base/table.h"
#include "tools/trace/trigger.h"

struct call_tree {
    struct call_node *nodes;
    size_t count;
    struct table children; /* By parent and function: a node plus 1. */
    uint32_t *open;        /* Nodes by depth. */
    size_t depth_count;
    uint64_t long_call; /* Once the tree is large, only a call this long gets a new node. */
};

static inline uint64_t call_tree_key(uint32_t parent, uint32_t function)
{
    return (uint64_t)parent << 32 | function;
}

/* The rare parts of call_tree_add(). */
uint32_t call_tree_grow(struct call_tree *tree, uint32_t depth, uint32_t function,
                        uint64_t duration);
void call_tree_add_waits(struct call_tree *tree, uint32_t depth, const struct waits *waits);

/* Give it the calls in order of start; those at depth 0 share the root. `waits` includes those of
 * the call's children, and may be NULL. Returns the call's node. */
static inline uint32_t call_tree_add(struct call_tree *tree, uint32_t depth, uint32_t function,
                                     uint64_t duration, const struct waits *waits)
{
    uint32_t found =
        depth && depth < tree->depth_count
            ? table_get(&tree->children, call_tree_key(tree->open[depth - 1], function))
            : 0;
    uint32_t node = found ? found - 1 : call_tree_grow(tree, depth, function, duration);
    tree->open[depth] = node;
    tree->nodes[node].calls++;
    tree->nodes[node].self += duration;
    if (depth)
        tree->nodes[tree->open[depth - 1]].self -= duration;
    if (waits)
        call_tree_add_waits(tree, depth, waits);
    return node;
}

void call_tree_free(struct call_tree *tree);

#endif
