#include "tools/why/parts.h"

#include "tools/base/array.h"
#include "tools/output/labels.h"

#include <stdlib.h>
#include <sys/param.h>

enum { LEAST_PART = 100, LONG_CALL_PART = 1000 };

/* Faults are counted, not timed. One takes this long at most, on a slow machine or disk. */
enum { FAULT_NS = 5000, MAJOR_FAULT_NS = 2000000 };

/* What a node of the tree lacks. */
struct node_facts {
    uint64_t self_outlined;
    struct longest longest;
    bool was_open;
};

static void look_for_request(struct parts_builder *builder, const struct batch *batch,
                             const struct call *call, uint32_t depth)
{
    if (!call_has_payloads(batch, call) ||
        (depth && is_in_libc(&builder->functions[call->function])))
        return;
    builder->parts.request = keep_values(batch, call);
    builder->parts.request_function = call->function;
    builder->functions = NULL;
}

void parts_add(struct parts_builder *builder, const struct batch *batch, const struct call *call,
               uint32_t depth)
{
    struct call_tree *tree = &builder->tree;
    uint64_t start = MAX(call->start, builder->from), end = MIN(call->end, builder->to);
    if (!tree->count)
        tree->long_call = (builder->to - builder->from) / LONG_CALL_PART;
    const struct waits *waits =
        batch && call->flags & CALL_HAS_EXTRA ? &call_extra(batch, call)->total : NULL;
    uint32_t node = call_tree_add(tree, depth, call->function, end - start, waits);
    if (node == builder->fact_count)
        ARRAY_ADD(builder->facts, builder->fact_count) = (struct node_facts){0};

    if (builder->keeps_first_stack && call->start <= builder->from)
        builder->facts[node].was_open = true;
    if (start < builder->outline_end) {
        uint64_t outlined = MIN(end, builder->outline_end) - start;
        builder->facts[node].self_outlined += outlined;
        if (depth)
            builder->facts[tree->open[depth - 1]].self_outlined -= outlined;
    }
    if (builder->functions && (waits || call->note_count))
        look_for_request(builder, batch, call, depth);
    struct longest *longest = &builder->facts[node].longest;
    if (depth && end - start <= MAX(longest->end - longest->start, tree->long_call))
        return;
    kept_values_free(&longest->values);
    *longest = (struct longest){.start = start, .end = end, .flags = call->flags};
    if (batch)
        longest->values = keep_values(batch, call);
}

static struct part part_of_self(const struct call_node *node, const struct node_facts *facts)
{
    uint64_t running = time_running(node->self, facts->self_outlined, &node->waits);
    return (struct part){
        .function = node->function,
        .parent = node->parent,
        .calls = node->calls,
        .time = node->self,
        .self = node->self,
        .outlined = facts->self_outlined,
        .self_outlined = facts->self_outlined,
        .waits = node->waits,
        .faulting = MIN(running, (node->waits.faults + node->waits.major_faults) * FAULT_NS),
        .reading_pages = MIN(node->waits.blocked, node->waits.major_faults * MAJOR_FAULT_NS),
        .longest = facts->longest,
        .was_open = facts->was_open};
}

static bool is_large(const struct part *part, const struct part *root)
{
    return part->time > root->time / LEAST_PART ||
           part->time - part->outlined > (root->time - root->outlined) / LEAST_PART;
}

struct parts parts_finish(struct parts_builder *builder)
{
    size_t count = builder->tree.count;
    struct part *all = array_new(count, sizeof *all);
    for (size_t i = 0; i < count; i++)
        all[i] = part_of_self(&builder->tree.nodes[i], &builder->facts[i]);
    for (size_t i = count; i-- > 1;) {
        struct part *parent = &all[all[i].parent];
        parent->time += all[i].time;
        parent->outlined += all[i].outlined;
        parent->faulting += all[i].faulting;
        parent->reading_pages += all[i].reading_pages;
        waits_add(&parent->waits, &all[i].waits);
    }

    struct parts parts = builder->parts;
    uint32_t *places = array_new(count, sizeof *places);
    for (size_t i = 0; i < count; i++) {
        if (i && !all[i].was_open && !is_large(&all[i], all)) {
            kept_values_free(&all[i].longest.values);
            continue;
        }
        all[i].parent = places[all[i].parent];
        all[i].depth = i ? parts.items[all[i].parent].depth + 1 : 0;
        places[i] = (uint32_t)parts.count;
        ARRAY_ADD(parts.items, parts.count) = all[i];
    }
    free(places);
    free(all);
    free(builder->facts);
    call_tree_free(&builder->tree);
    *builder = (struct parts_builder){0};
    return parts;
}

void parts_free(struct parts *parts)
{
    for (size_t i = 0; i < parts->count; i++)
        kept_values_free(&parts->items[i].longest.values);
    kept_values_free(&parts->request);
    free(parts->items);
}
