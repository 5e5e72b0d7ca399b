#include "tools/code/flow.h"

#include "fdr/base/search.h"
#include "patcher/unwind/rules.h"
#include "tools/base/array.h"
#include "tools/code/exits.h"

#include <stdlib.h>

static void refuse(struct flow *flow, const char *reason)
{
    if (!flow->refusal)
        flow->refusal = reason;
}

static uint32_t first_node_from(const struct flow *flow, uint64_t address)
{
    bool is_hot = address >= flow->function->start && address < flow->function->end;
    uint32_t first = is_hot ? 0 : flow->first_cold, end = is_hot ? flow->first_cold : flow->count;
    return first + (uint32_t)COUNT_BEFORE(i, end - first,
                                          flow->nodes[first + i].instruction.address < address);
}

uint32_t flow_node_at(const struct flow *flow, uint64_t address)
{
    uint32_t index = first_node_from(flow, address);
    return index < flow->count && flow->nodes[index].instruction.address == address ? index
                                                                                    : NO_NODE;
}

/* For an erratum of the Cortex-A53, the linker moves one instruction away and jumps back. */
static bool is_jump_to_veneer(const struct survey *survey, const struct instruction *jump)
{
    if (survey->image->machine != EM_AARCH64 || jump->step != STEP_JUMP ||
        survey_part_at(survey, jump->target) != NO_PART)
        return false;
    struct instruction back = survey_decode(survey, jump->target + jump->size);
    return back.step == STEP_JUMP && back.target == instruction_end(jump);
}

static struct node *add_node(struct flow *flow)
{
    if (flow->count == flow->capacity) {
        flow->capacity = 2 * flow->capacity + 256;
        flow->nodes = array_resize(flow->nodes, flow->capacity, sizeof *flow->nodes);
    }
    struct node *node = &flow->nodes[flow->count++];
    *node = (struct node){.target = NO_NODE, .first_source = NO_NODE};
    return node;
}

static void add_part(struct flow *flow, const struct part *part)
{
    const struct survey *survey = flow->survey;
    uint16_t machine = survey->image->machine;
    const char *code = image_code(survey->image, part->start).start;
    struct rules_cursor cursor;
    rules_start(&cursor, part->entry);
    for (uint64_t at = part->start; at < part->end;) {
        const struct rules *rules = rules_at(&cursor, at);
        const uint8_t *marks = survey_mark(survey, at);
        struct node *node = add_node(flow);
        node->bytes = (const uint8_t *)code + (at - part->start);
        node->starts_part = at == part->start;
        node->is_anchor = *marks & MARK_ANCHOR;
        node->is_frameless = rules_are_frameless(rules, machine);
        struct instruction *instruction = &node->instruction;
        decoder_read(survey->decoder, (struct bytes){(const char *)node->bytes, part->end - at}, at,
                     instruction);
        if (is_jump_to_veneer(survey, instruction))
            *instruction = (struct instruction){
                .address = at, .size = instruction->size, .traits = IS_PINNED, .step = STEP_CALL};
        if (instruction->traits & SAVES_STACK)
            flow->stack_copies |= 1U << instruction->result;
        if (instruction->traits & SETS_STACK && !rules_follow_frame_pointer(rules, machine))
            flow->stack_sources |= 1U << instruction->source;
        /* A mark inside it comes from a jump over a lock prefix, or is one too many. */
        uint8_t inner = *marks & MARK_FIXED;
        for (size_t i = 1; i < instruction->size; i++)
            inner |= marks[i];
        node->has_inner_mark = inner & (MARK_FIXED | MARK_TARGET | MARK_ANCHOR);
        if (node->has_inner_mark)
            instruction->traits |= IS_PINNED;
        at += instruction->size;
    }
    if (cursor.failed)
        refuse(flow, "its unwind table cannot be read");
}

/* A function in assembly may run on into the next one. That is a tail call, whose jump has no
 * bytes. */
static void add_missing_jump(struct flow *flow)
{
    enum { PADDING_MAX = 64 };
    uint32_t last = flow->count - 1;
    while (last && flow->nodes[last].instruction.traits & IS_PADDING)
        last--;
    uint8_t step = flow->nodes[last].instruction.step;
    if ((step != STEP_ON && step != STEP_BRANCH) || !flow->nodes[flow->count - 1].is_frameless)
        return;
    uint64_t end = flow->function->end, next = end;
    struct instruction padding;
    while (next - end < PADDING_MAX && survey_part_at(flow->survey, next) == NO_PART &&
           (padding = survey_decode(flow->survey, next)).traits == IS_PADDING)
        next += padding.size;
    if (survey_part_at(flow->survey, next) == NO_PART)
        return;
    struct node *node = add_node(flow);
    node->is_frameless = true;
    node->instruction = (struct instruction){
        .address = end, .target = next, .step = STEP_JUMP, .reference = REFERS_TO_CODE};
}

/* With -fnon-call-exceptions, a fault has to come from the range that its landing pad serves. */
static void pin_faults(void *context, struct landing landing)
{
    struct flow *flow = context;
    for (uint32_t i = first_node_from(flow, landing.start); i < flow->count; i++) {
        struct instruction *instruction = &flow->nodes[i].instruction;
        if (instruction->address < landing.start || instruction->address >= landing.end)
            break;
        if ((instruction->traits & (USES_MEMORY | USES_STACK)) == USES_MEMORY &&
            instruction->step == STEP_ON && instruction->reference != REFERS_TO_MEMORY)
            instruction->traits |= IS_PINNED;
    }
}

static void link_jumps(struct flow *flow)
{
    for (uint32_t i = 0; i < flow->count; i++) {
        struct node *node = &flow->nodes[i];
        if (node->instruction.step != STEP_BRANCH && node->instruction.step != STEP_JUMP)
            continue;
        uint32_t target = flow_node_at(flow, node->instruction.target);
        /* A jump to the first instruction is a loop's, unless it is made as a call would be. */
        if (target == NO_NODE || (target == 0 && (flow->nodes[0].instruction.traits & IS_LANDING ||
                                                  follows_epilogue(flow, i))))
            continue;
        node->target = target;
        node->next_source = flow->nodes[target].first_source;
        flow->nodes[target].first_source = i;
    }
}

static void follow_straight_runs(struct flow *flow)
{
    bool is_x86 = flow->survey->image->machine == EM_X86_64;
    flow->nodes[0].is_anchor = true;
    for (uint32_t i = 1; i <= flow->count; i++) {
        struct node *before = &flow->nodes[i - 1], *node = before + 1;
        uint8_t step = before->instruction.step;
        bool goes_on = node_is_reached(before) && instruction_goes_on(&before->instruction);
        if (i == flow->count || node->starts_part) {
            /* Compilers leave off after a call that never returns, or before unreachable code. */
            if (goes_on && step != STEP_CALL && before->is_frameless &&
                !(i > 1 && before[-1].instruction.step == STEP_CALL))
                refuse(flow, "it runs on into the code behind it");
            if (i == flow->count)
                break;
            goes_on = false;
        }
        node->follows_on = goes_on;
        node->is_anchor |= step == STEP_CALL && !node->starts_part;
        if (node_is_reached(node) || node->instruction.traits & IS_PADDING)
            continue;
        /* Something that the survey has missed may lead here, and to other places too. */
        node->is_anchor = true;
        if (is_x86 && flow->function->has_indirect_jump && node->instruction.step < STEP_JUMP)
            refuse(flow, "some of its code is reached in a way that is not known");
    }
}

void flow_read(struct flow *flow, const struct survey *survey, uint32_t function)
{
    const struct part *hot = flow->function = &survey->parts[function];
    flow->survey = survey;
    flow->count = flow->stack_copies = flow->stack_sources = 0;
    flow->refusal = hot->refusal;
    add_part(flow, hot);
    if (hot->next == NO_PART)
        add_missing_jump(flow);
    flow->first_cold = flow->count;
    for (const struct part *part = hot; (part = survey_next_part(survey, part));)
        add_part(flow, part);
    for (const struct part *part = hot; part; part = survey_next_part(survey, part))
        frames_for_each_landing(part->entry, survey->image, pin_faults, flow);
    if (flow->stack_sources & ~flow->stack_copies)
        refuse(flow, "it switches stacks");
    link_jumps(flow);
    follow_straight_runs(flow);
    refuse(flow, flow_find_exits(flow));
}

void flow_free(struct flow *flow)
{
    free(flow->nodes);
    *flow = (struct flow){0};
}
