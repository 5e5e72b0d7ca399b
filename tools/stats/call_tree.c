#include "tools/stats/call_tree.h"

#include "tools/base/array.h"

#include <stdlib.h>

/* In entries of the table of children. */
enum { LARGE = 8192, FULL = 2 * LARGE };

/* The innermost of two nodes of this function from `node` up, plus 1; or 0. */
static uint32_t recursion_of(const struct call_tree *tree, uint32_t node, uint32_t function)
{
    for (uint32_t inner = 0;; node = tree->nodes[node].parent) {
        if (tree->nodes[node].function == function) {
            if (inner)
                return inner;
            inner = node + 1;
        }
        if (!node)
            return 0;
    }
}

static uint32_t add_node(struct call_tree *tree, uint32_t parent, uint32_t function)
{
    ARRAY_ADD(tree->nodes, tree->count) =
        (struct call_node){.parent = parent, .function = function};
    return (uint32_t)tree->count;
}

uint32_t call_tree_grow(struct call_tree *tree, uint32_t depth, uint32_t function,
                        uint64_t duration)
{
    if (depth == tree->depth_count)
        ARRAY_ADD(tree->open, tree->depth_count) = 0;
    if (!tree->count)
        add_node(tree, 0, function);
    if (!depth)
        return 0;
    uint32_t parent = tree->open[depth - 1];
    if (parent && tree->nodes[parent].function == OTHER_FUNCTIONS)
        return parent;
    uint32_t found = table_get(&tree->children, call_tree_key(parent, function));
    if (!found && tree->children.count >= (duration < tree->long_call ? LARGE : FULL))
        found = table_get(&tree->children, call_tree_key(parent, function = OTHER_FUNCTIONS));
    if (found)
        return found - 1;
    if (!(found = recursion_of(tree, parent, function)))
        found = add_node(tree, parent, function);
    table_set(&tree->children, call_tree_key(parent, function), found);
    return found - 1;
}

void call_tree_add_waits(struct call_tree *tree, uint32_t depth, const struct waits *waits)
{
    waits_add(&tree->nodes[tree->open[depth]].waits, waits);
    if (depth)
        waits_add(&tree->nodes[tree->open[depth - 1]].waits,
                  &(struct waits){-waits->blocked, -waits->preempted, -waits->assumed,
                                  -waits->faults, -waits->major_faults});
}

void call_tree_free(struct call_tree *tree)
{
    free(tree->nodes);
    free(tree->open);
    table_free(&tree->children);
    *tree = (struct call_tree){0};
}
