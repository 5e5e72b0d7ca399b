/* A window never holds an instruction that control can reach by any way but through the window's
 * start. So the code around it stays right, and each window can go in or out by itself. Where an
 * exit has no room for one, the ways that lead to the exit are detoured instead. */
#include "tools/plan/windows.h"

#include "tools/base/array.h"

#include <stdlib.h>

enum { RUN_MAX = 64, DEPTH_MAX = 24, SHORT_BACK = 128, SHORT_AHEAD = 127 };

static bool is_movable(const struct node *node)
{
    return !(node->instruction.traits & IS_PINNED);
}

static bool is_free(const struct windows *windows, uint64_t start, uint64_t end)
{
    while (start < end && survey_has(windows->survey, start, MARK_FREE))
        start++;
    return start >= end;
}

static uint64_t address_of(const struct windows *windows, uint32_t index)
{
    return windows->flow->nodes[index].instruction.address;
}

/* The last node that `size` bytes from this one on would overwrite, or NO_NODE if they may not. */
static uint32_t fit(const struct windows *windows, uint32_t first, size_t size)
{
    const struct flow *flow = windows->flow;
    uint64_t end = address_of(windows, first) + size;
    for (uint32_t i = first; i < flow->count; i++) {
        const struct node *node = &flow->nodes[i];
        if (!is_movable(node) || windows->states[i] & NODE_OVERWRITTEN ||
            (i > first && (node_is_entered(node) || !node->follows_on)))
            break;
        uint64_t next = instruction_end(&node->instruction);
        if (next >= end)
            return i;
        if (!instruction_goes_on(&node->instruction))
            return is_free(windows, next, end) ? i : NO_NODE;
    }
    return NO_NODE;
}

/* No store is atomic across two cache lines. */
static bool crosses_line(uint64_t address, size_t size)
{
    return address % CACHE_LINE_SIZE + size > CACHE_LINE_SIZE;
}

static void add(struct windows *windows, struct window window)
{
    for (uint64_t at = window.padding; at < window.address + window.size; at++)
        *survey_mark(windows->survey, at) &= (uint8_t)~MARK_FREE;
    ARRAY_ADD(windows->items, windows->count) = window;
}

static void mark(struct windows *windows, uint32_t first, uint32_t last, uint8_t state)
{
    for (uint32_t i = first; i <= last; i++)
        windows->states[i] |= state;
}

/* One that fits. */
static void place(struct windows *windows, uint32_t first, uint64_t island, uint8_t flags)
{
    uint8_t size = island ? windows->arch->short_jump_size : windows->arch->jump_size;
    uint32_t last = fit(windows, first, size);
    uint64_t address = address_of(windows, first);
    flags |= (island ? 0 : WINDOW_LEADS_TO_STUB) | (last > first ? WINDOW_SPLITS : 0) |
             (crosses_line(address, size) ? WINDOW_SPLITS | WINDOW_STAYS : 0);
    mark(windows, first, last, NODE_MOVED | NODE_OVERWRITTEN);
    add(windows,
        (struct window){address, island, instruction_end(&windows->flow->nodes[last].instruction),
                        first, size, flags});
}

/* Each returns the address of an island for the short jump at this node, or 0. */
static uint64_t island_in_padding(struct windows *windows, uint32_t index)
{
    uint8_t size = windows->arch->jump_size;
    uint64_t from = address_of(windows, index) + windows->arch->short_jump_size;
    /* From the back, as the front of some padding may be part of a later window. */
    for (uint64_t at = from + SHORT_AHEAD; at + SHORT_BACK >= from && at; at--)
        if (is_free(windows, at, at + size) && (at >= from || at + size < from)) {
            add(windows,
                (struct window){at, 0, at, index, size, WINDOW_LEADS_TO_STUB | WINDOW_STAYS});
            return at;
        }
    return 0;
}

static uint64_t island_in_host(struct windows *windows, uint32_t index)
{
    const struct flow *flow = windows->flow;
    uint8_t size = windows->arch->jump_size;
    uint64_t from = address_of(windows, index) + windows->arch->short_jump_size;
    uint32_t own_last = fit(windows, index, windows->arch->short_jump_size);
    for (uint32_t host = index > SHORT_BACK ? index - SHORT_BACK : 0;
         host < flow->count && host <= index + SHORT_AHEAD; host++) {
        uint64_t at = address_of(windows, host) + size;
        uint32_t last;
        if (at + SHORT_BACK - from > SHORT_BACK + SHORT_AHEAD ||
            !node_is_reached(&flow->nodes[host]) ||
            (last = fit(windows, host, 2UL * size)) == NO_NODE ||
            (host <= own_last && last >= index))
            continue;
        place(windows, host, 0, WINDOW_SPLITS | WINDOW_STAYS);
        mark(windows, host, last, NODE_MOVED | NODE_OVERWRITTEN);
        uint64_t padding = instruction_end(&flow->nodes[last].instruction);
        add(windows, (struct window){at, 0, padding > at ? padding : at, index, size,
                                     WINDOW_LEADS_TO_STUB | WINDOW_SPLITS | WINDOW_STAYS});
        return at;
    }
    return 0;
}

/* Each of these starts a window at a node from `first` to `last`, so that `last` moves. */
static bool place_jump(struct windows *windows, uint32_t first, uint32_t last)
{
    uint8_t size = windows->arch->jump_size;
    uint32_t best = NO_NODE;
    for (uint32_t i = last + 1; i-- > first;) {
        if (fit(windows, i, size) == NO_NODE)
            continue;
        bool is_good = !crosses_line(address_of(windows, i), size);
        if (best == NO_NODE || is_good)
            best = i;
        if (is_good)
            break;
    }
    if (best != NO_NODE) {
        place(windows, best, 0, 0);
        mark(windows, best, last, NODE_MOVED);
    }
    return best != NO_NODE;
}

static bool place_short_jump(struct windows *windows, uint32_t first, uint32_t last,
                             enum effort effort)
{
    uint8_t size = windows->arch->short_jump_size;
    for (uint32_t i = last + 1; size && windows->effort >= effort && i-- > first;) {
        if (fit(windows, i, size) == NO_NODE)
            continue;
        uint64_t island =
            effort == EFFORT_HOSTS ? island_in_host(windows, i) : island_in_padding(windows, i);
        if (island && fit(windows, i, size) != NO_NODE) {
            place(windows, i, island, 0);
            mark(windows, i, last, NODE_MOVED);
            return true;
        }
    }
    return false;
}

static bool move(struct windows *windows, uint32_t index, unsigned depth);

static bool move_sources(struct windows *windows, uint32_t index, unsigned depth)
{
    const struct node *nodes = windows->flow->nodes;
    for (uint32_t i = nodes[index].first_source; i != NO_NODE; i = nodes[i].next_source)
        if (!move(windows, i, depth + 1))
            return false;
    return true;
}

static bool move(struct windows *windows, uint32_t index, unsigned depth)
{
    const struct node *nodes = windows->flow->nodes;
    if (windows->states[index] & NODE_MOVED)
        return true;
    if (!is_movable(&nodes[index]) || depth > DEPTH_MAX)
        return false;
    /* The straight run that leads here. */
    uint32_t first = index;
    while (index - first < RUN_MAX && !node_is_entered(&nodes[first]) && nodes[first].follows_on &&
           is_movable(&nodes[first - 1]) && !(windows->states[first - 1] & NODE_MOVED))
        first--;
    const struct node *node = &nodes[first];
    if (place_jump(windows, first, index))
        return true;
    bool follows_moved =
        !node_is_entered(node) && node->follows_on && windows->states[first - 1] & NODE_MOVED;
    if (!follows_moved && (place_short_jump(windows, first, index, EFFORT_PADDING) ||
                           place_short_jump(windows, first, index, EFFORT_HOSTS)))
        return true;
    mark(windows, first, index, NODE_MOVED);
    return !node->is_anchor && (!node->follows_on || move(windows, first - 1, depth + 1)) &&
           move_sources(windows, first, depth);
}

static bool place_in_first_call(struct windows *windows)
{
    const struct call_arch *calls = windows->arch->calls;
    const struct node *nodes = windows->flow->nodes;
    uint32_t call = windows->entry;
    uint8_t bytes[WINDOW_SIZE_MAX];
    if (!calls || windows->effort < EFFORT_PADDING || nodes[call].first_source != NO_NODE)
        return false;
    while (call + 1 < windows->flow->first_cold && is_movable(&nodes[call]) &&
           calls->growth(&nodes[call]) && !node_is_entered(&nodes[call + 1]))
        call++;
    const struct instruction *instruction = &nodes[call].instruction;
    if (nodes[call].has_inner_mark || !calls->make_call(&nodes[call], bytes))
        return false;
    windows->entry_call = call;
    mark(windows, windows->entry, call, NODE_OVERWRITTEN);
    uint8_t flags =
        crosses_line(instruction->address, instruction->size) ? WINDOW_SPLITS | WINDOW_STAYS : 0;
    add(windows, (struct window){instruction->address, 0, instruction_end(instruction), call,
                                 instruction->size, flags | WINDOW_LEADS_TO_STUB});
    return true;
}

static const char *choose(struct windows *windows)
{
    const struct flow *flow = windows->flow;
    const struct part *cold = survey_next_part(flow->survey, flow->function);
    if (cold && cold->next != NO_PART)
        return "it is split into more than two parts";
    uint32_t entry = 0;
    while (entry + 1 < flow->first_cold && flow->nodes[entry].instruction.traits & IS_LANDING &&
           (!entry || !node_is_entered(&flow->nodes[entry])))
        entry++;
    windows->entry = entry;
    windows->entry_call = NO_NODE;
    if (entry && flow->nodes[entry].is_anchor)
        return "something jumps past its first instruction";
    if (!place_jump(windows, entry, entry) &&
        !place_short_jump(windows, entry, entry, EFFORT_PADDING) && !place_in_first_call(windows) &&
        !place_short_jump(windows, entry, entry, EFFORT_HOSTS))
        return "there is no room for a jump at its entry";
    /* A loop's next turn must not pass the entry sled. */
    if (!move_sources(windows, entry, 0))
        return "there is no room for a jump in the loop around its entry";
    for (uint32_t i = 0; i < flow->count; i++)
        if (flow->nodes[i].is_exit && !move(windows, i, 0))
            return "there is no room for a jump at one of its exits";
    return NULL;
}

const char *windows_choose(struct windows *windows, const struct flow *flow, enum effort effort)
{
    windows_free(windows);
    windows->flow = flow;
    windows->effort = effort;
    windows->states = array_new(flow->count, 1);
    const char *failure = choose(windows);
    for (size_t i = 0; failure && i < windows->count; i++) {
        const struct window *window = &windows->items[i];
        for (uint64_t at = window->padding; at < window->address + window->size; at++)
            survey_add(windows->survey, at, MARK_FREE);
    }
    return failure;
}

void windows_free(struct windows *windows)
{
    free(windows->states);
    free(windows->items);
    *windows = (struct windows){.survey = windows->survey, .arch = windows->arch};
}
