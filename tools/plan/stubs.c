#include "tools/plan/stubs.h"

#include "tools/base/array.h"

#include <stdlib.h>
#include <sys/param.h>

enum { STUB_ALIGNMENT = 16 };

/* Where a moved node's copy starts. Jumps from within the function skip the entry sled. */
struct copy {
    uint32_t outside, inside;
};

/* A jump in the stub that has yet to be aimed at a copy. */
struct pending {
    uint32_t end, node;
};

struct stub {
    struct stubs *stubs;
    const struct windows *windows;
    struct copy *copies;
    struct pending *pending;
    size_t pending_count;
};

/* `end` is behind a jump that leads to its own start. */
static void aim(const struct stubs *stubs, size_t end, uint64_t target)
{
    stubs->arch->links->shift((uint8_t *)stubs->code.start + end - LINK_SIZE,
                              target - (end - stubs->arch->jump_size));
}

static void add_link(struct stubs *stubs, size_t offset)
{
    text_add(&stubs->links, &(uint32_t){(uint32_t)offset}, sizeof(uint32_t));
}

static size_t put_jump(struct stubs *stubs)
{
    text_add(&stubs->code, stubs->arch->jump, stubs->arch->jump_size);
    return stubs->code.size;
}

/* Aims the jump that has just been put at a node's copy if there is one, else at the address. */
static void lead_to(struct stub *stub, uint32_t node, uint64_t address)
{
    struct stubs *stubs = stub->stubs;
    if (node != NO_NODE && stub->windows->states[node] & NODE_MOVED) {
        ARRAY_ADD(stub->pending, stub->pending_count) =
            (struct pending){(uint32_t)stubs->code.size, node};
    } else {
        aim(stubs, stubs->code.size, address);
        add_link(stubs, stubs->code.size - LINK_SIZE);
    }
}

static void put_sled(struct stubs *stubs, enum sled_kind kind, const struct node *node)
{
    struct plan_sled sled = {(uint32_t)stubs->arch->put_sled(&stubs->code, kind, node), kind};
    text_add(&stubs->sleds, &sled, sizeof sled);
    stubs->header.sled_count++;
    const struct stub_arch *arch = stubs->arch;
    if (!arch->sled_push)
        return;
    struct rules plain, pushed;
    rules_copy(&plain, &stubs->unwind.rules);
    rules_on_entry(&pushed, stubs->unwind.machine);
    pushed.is_return_signed = plain.is_return_signed;
    pushed.frame.offset += arch->sled_push;
    pushed.columns[pushed.count++] =
        (struct rule){.kind = DW_CFA_offset_extended_sf,
                      .column = rules_return_column(stubs->unwind.machine),
                      .offset = -(int64_t)sizeof(uint64_t)};
    for (size_t i = 0; arch->sled_turns[i]; i++)
        unwind_set(&stubs->unwind, sled.offset + arch->sled_turns[i], i % 2 ? &plain : &pushed);
}

static void put_conditional_exit(struct stub *stub, const struct node *node)
{
    struct stubs *stubs = stub->stubs;
    stubs->arch->put_branch(&stubs->code, node);
    size_t taken = stubs->code.size, not_taken = put_jump(stubs);
    aim(stubs, taken, not_taken);
    put_sled(stubs, SLED_TAIL, node);
    put_jump(stubs);
    lead_to(stub, NO_NODE, node->instruction.target);
    aim(stubs, not_taken, stubs->code.size);
}

static void put_node(struct stub *stub, const struct node *node)
{
    struct stubs *stubs = stub->stubs;
    uint8_t step = node->instruction.step;
    size_t link;
    if (step == STEP_BRANCH && node->is_exit) {
        put_conditional_exit(stub, node);
        return;
    }
    if (node->is_exit)
        put_sled(stubs, step == STEP_RETURN ? SLED_EXIT : SLED_TAIL, node);
    if (step == STEP_BRANCH || step == STEP_JUMP) {
        if (step == STEP_BRANCH)
            stubs->arch->put_branch(&stubs->code, node);
        else
            put_jump(stubs);
        lead_to(stub, node->target, node->instruction.target);
    } else if (step != STEP_RETURN && (link = stubs->arch->put_copy(&stubs->code, node))) {
        add_link(stubs, link);
    }
}

/* No register changes here, so only the frame's size does in the rules. */
static void grow_frame(struct stubs *stubs, struct rules *rules, int64_t bytes)
{
    rules->frame.offset += bytes;
    unwind_set(&stubs->unwind, stubs->code.size, rules);
}

static void put_entry_by_call(struct stub *stub)
{
    enum { RETURN_SIZE = sizeof(uint64_t) };
    struct stubs *stubs = stub->stubs;
    const struct call_arch *calls = stubs->arch->calls;
    const struct windows *windows = stub->windows;
    const struct node *first = &windows->flow->nodes[windows->entry],
                      *call = &windows->flow->nodes[windows->entry_call];
    int32_t depth = RETURN_SIZE;
    for (const struct node *node = first; node < call; node++)
        depth += (int32_t)calls->growth(node);
    struct rules rules;
    rules_on_entry(&rules, stubs->unwind.machine);
    stub->copies[windows->entry_call].outside = (uint32_t)stubs->code.size;
    grow_frame(stubs, &rules, depth);
    calls->put_release(&stubs->code, depth);
    grow_frame(stubs, &rules, -depth);
    put_sled(stubs, SLED_ENTRY, first);
    for (const struct node *node = first; node < call; node++) {
        stubs->arch->put_copy(&stubs->code, node);
        grow_frame(stubs, &rules, calls->growth(node));
    }
    calls->put_release(&stubs->code, -RETURN_SIZE);
    grow_frame(stubs, &rules, RETURN_SIZE);
    size_t links[2];
    calls->put_call_end(&stubs->code, call, links);
    add_link(stubs, links[0]);
    add_link(stubs, links[1]);
}

static void put_part(struct stub *stub, const struct part *part, uint32_t first, uint32_t end)
{
    struct stubs *stubs = stub->stubs;
    const struct windows *windows = stub->windows;
    struct rules_cursor cursor;
    struct rules on_entry;
    rules_start(&cursor, part->entry);
    rules_on_entry(&on_entry, stubs->unwind.machine);
    for (uint32_t i = first; i < end; i++) {
        if (!(windows->states[i] & NODE_MOVED))
            continue;
        const struct node *node = &windows->flow->nodes[i];
        const struct instruction *instruction = &node->instruction;
        unwind_set(&stubs->unwind, stubs->code.size,
                   node->is_exit && !node->is_frameless ? &on_entry
                                                        : rules_at(&cursor, instruction->address));
        stub->copies[i].outside = (uint32_t)stubs->code.size;
        if (i == windows->entry)
            put_sled(stubs, SLED_ENTRY, node);
        stub->copies[i].inside = (uint32_t)stubs->code.size;
        put_node(stub, node);
        if (instruction_goes_on(instruction) &&
            !(i + 1 < end && windows->states[i + 1] & NODE_MOVED)) {
            unwind_set(&stubs->unwind, stubs->code.size,
                       rules_at(&cursor, instruction_end(instruction)));
            put_jump(stubs);
            lead_to(stub, NO_NODE, instruction_end(instruction));
        }
    }
}

static void add_window(struct stub *stub, const struct window *window)
{
    struct stubs *stubs = stub->stubs;
    const struct stub_arch *arch = stubs->arch;
    const struct image *image = stub->windows->survey->image;
    struct plan_window planned = {
        .address = window->address, .size = window->size, .flags = window->flags};
    for (size_t i = 0; i < window->size; i++) /* Padding may run on into the next section. */
        planned.original[i] = (uint8_t)*image_code(image, window->address + i).start;
    if (window->island) {
        planned.jump[0] = arch->short_jump;
        planned.jump[1] = (uint8_t)(window->island - window->address - window->size);
    } else if (window->node == stub->windows->entry_call) {
        arch->calls->make_call(&stub->windows->flow->nodes[window->node], planned.jump);
        arch->links->shift(planned.jump + window->size - LINK_SIZE,
                           stub->copies[window->node].outside - window->address - window->size);
    } else {
        memcpy(planned.jump, arch->jump, arch->jump_size);
        arch->links->shift(planned.jump + arch->jump_size - LINK_SIZE,
                           stub->copies[window->node].outside - window->address);
    }
    text_add(&stubs->windows, &planned, sizeof planned);
    stubs->header.window_count++;
}

static void describe_island(struct stubs *stubs, const struct flow *flow, const struct window *jump)
{
    const struct part *part = &flow->survey->parts[survey_part_at(flow->survey, jump->address)];
    struct rules_cursor cursor;
    rules_start(&cursor, part->entry);
    unwind_add_island(&stubs->unwind, (struct plan_range){jump->island, stubs->arch->jump_size},
                      rules_at(&cursor, jump->address));
}

void stubs_add(struct stubs *stubs, const struct windows *windows)
{
    const struct flow *flow = windows->flow;
    struct stub stub = {stubs, windows, array_new(flow->count, sizeof *stub.copies), NULL, 0};
    struct plan_function function = {.first_window = stubs->header.window_count,
                                     .window_count = (uint32_t)windows->count,
                                     .first_sled = stubs->header.sled_count};
    while (stubs->code.size % STUB_ALIGNMENT)
        text_add(&stubs->code, &stubs->arch->filler, 1);
    unwind_begin(&stubs->unwind, stubs->code.size);
    if (windows->entry_call != NO_NODE)
        put_entry_by_call(&stub);
    for (uint32_t i = 0, at = flow->function->owner; at != NO_PART; i++) {
        const struct part *part = &flow->survey->parts[at];
        at = part->next;
        function.parts[i] = (struct plan_range){part->start, part->end - part->start};
        put_part(&stub, part, i ? flow->first_cold : 0, i ? flow->count : flow->first_cold);
    }
    unwind_end(&stubs->unwind, stubs->code.size);
    for (size_t i = 0; i < windows->count; i++)
        if (windows->items[i].island)
            describe_island(stubs, flow, &windows->items[i]);
    for (size_t i = 0; i < stub.pending_count; i++)
        aim(stubs, stub.pending[i].end, stub.copies[stub.pending[i].node].inside);

    for (int stays = WINDOW_STAYS; stays >= 0; stays -= WINDOW_STAYS)
        for (size_t i = 0; i < windows->count; i++)
            if ((windows->items[i].flags & WINDOW_STAYS) == stays)
                add_window(&stub, &windows->items[i]);
    function.sled_count = stubs->header.sled_count - function.first_sled;
    function.sum = plan_sum(&function, flow->nodes[0].bytes,
                            function.parts[1].size ? flow->nodes[flow->first_cold].bytes : NULL);
    text_add(&stubs->functions, &function, sizeof function);
    stubs->header.function_count++;

    /* On AArch64 data is reached by pages, which reach much farther than the jumps do. */
    for (uint32_t i = 0; i < flow->count; i++) {
        const struct instruction *instruction = &flow->nodes[i].instruction;
        if (windows->states[i] && instruction->reference &&
            instruction->reference < REFERS_TO_PAGE) {
            stubs->header.low =
                (uint64_t)MIN((int64_t)stubs->header.low, (int64_t)instruction->target);
            stubs->header.high =
                (uint64_t)MAX((int64_t)stubs->header.high, (int64_t)instruction->target);
        }
    }
    free(stub.copies);
    free(stub.pending);
}

void stubs_leave_out(struct stubs *stubs, const struct part *function)
{
    struct plan_function listed = {.parts = {{function->start, function->end - function->start}}};
    text_add(&stubs->functions, &listed, sizeof listed);
    stubs->header.function_count++;
}

void stubs_open(struct stubs *stubs, const struct stub_arch *arch, const struct image *image)
{
    *stubs = (struct stubs){
        .arch = arch,
        .header = {.version = PLAN_VERSION, .low = image->code_start, .high = image->code_end}};
    unwind_open(&stubs->unwind, image->machine);
}

static int compare_functions(const void *a, const void *b)
{
    return ORDER(((const struct plan_function *)a)->parts[0].address,
                 ((const struct plan_function *)b)->parts[0].address);
}

bool stubs_close(struct stubs *stubs, struct text *plan)
{
    if (stubs->functions.size)
        qsort(stubs->functions.start, stubs->header.function_count, sizeof(struct plan_function),
              compare_functions);
    unwind_close(&stubs->unwind, &stubs->code, &stubs->links, &stubs->header);
    stubs->header.link_count = (uint32_t)(stubs->links.size / sizeof(uint32_t));
    bool fits = stubs->code.size <= INT32_MAX;
    text_add(plan, &stubs->header, sizeof stubs->header);
    struct text *tables[] = {&stubs->functions, &stubs->windows, &stubs->sleds, &stubs->links,
                             &stubs->code};
    for (size_t i = 0; i < sizeof tables / sizeof(struct text *); i++) {
        text_add(plan, tables[i]->start, tables[i]->size);
        text_free(tables[i]);
    }
    return fits;
}
