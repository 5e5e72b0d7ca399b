#include "tools/code/exits.h"

enum { LOOK_BACK = 32 };

/* What the whole function shows about where its indirect jumps can lead. */
struct facts {
    bool is_x86;
    bool lacks_epilogue_rules; /* As older versions of clang do. */
    uint32_t label_bases;      /* Registers that are given the address of an array of its labels. */
    uint32_t labels, cases, summed_jumps;
};

/* How an indirect jump came by its target. */
enum origin { ORIGIN_UNKNOWN, ORIGIN_POINTER, ORIGIN_ARRAY, ORIGIN_SUM, ORIGIN_COMPUTED };

static bool runs_straight_into(const struct flow *flow, uint32_t index)
{
    return !flow->nodes[index].starts_part && flow->nodes[index - 1].instruction.step == STEP_ON;
}

bool follows_epilogue(const struct flow *flow, uint32_t index)
{
    for (uint32_t i = index; index - i < LOOK_BACK && runs_straight_into(flow, i); i--) {
        uint32_t traits = flow->nodes[i - 1].instruction.traits;
        if (traits & (SHRINKS_STACK | GROWS_STACK) || !flow->nodes[i - 1].is_frameless)
            return traits & SHRINKS_STACK || flow->nodes[i].is_frameless;
    }
    return false;
}

/* For rules that do not show the epilogue. */
static bool follows_release(const struct flow *flow, uint32_t index)
{
    for (uint32_t i = index; index - i < LOOK_BACK && runs_straight_into(flow, i); i--)
        if (flow->nodes[i - 1].instruction.traits & (SHRINKS_STACK | GROWS_STACK))
            return flow->nodes[i - 1].instruction.traits & SHRINKS_STACK;
    return false;
}

/* The node before this one that last wrote the register, or NO_NODE. */
static uint32_t writer_of(const struct flow *flow, uint32_t index, uint8_t wanted)
{
    for (uint32_t i = index; wanted && index - i < LOOK_BACK && flow->nodes[i].follows_on; i--) {
        if (flow->nodes[i - 1].instruction.step == STEP_CALL)
            break;
        if (flow->nodes[i - 1].instruction.result == wanted)
            return i - 1;
    }
    return NO_NODE;
}

static enum origin origin_of(const struct flow *flow, uint32_t index,
                             const struct instruction **load)
{
    *load = &flow->nodes[index].instruction;
    uint8_t wanted = (*load)->source;
    while (wanted) {
        if ((index = writer_of(flow, index, wanted)) == NO_NODE)
            return ORIGIN_UNKNOWN;
        *load = &flow->nodes[index].instruction;
        if (!((*load)->traits & (COPIES | LOADS)))
            return (*load)->traits & SUMS ? ORIGIN_SUM : ORIGIN_COMPUTED;
        wanted = (*load)->traits & COPIES ? (*load)->source : 0;
    }
    return (*load)->traits & USES_INDEX ? ORIGIN_ARRAY : ORIGIN_POINTER;
}

/* The constant address that the node puts in its result, or 0. */
static uint64_t address_made_by(const struct flow *flow, uint32_t index)
{
    const struct instruction *instruction = &flow->nodes[index].instruction;
    if (!(instruction->traits & OFFSETS))
        return instruction->traits & USES_MEMORY || instruction->reference == REFERS_TO_PAGE ||
                       !instruction->result
                   ? 0
                   : instruction->target;
    uint32_t page = writer_of(flow, index, instruction->source);
    return page != NO_NODE && flow->nodes[page].instruction.reference == REFERS_TO_PAGE
               ? flow->nodes[page].instruction.target + instruction->target
               : 0;
}

static bool holds_own_label(const struct flow *flow, uint64_t address)
{
    uint64_t label = address ? survey_label_in(flow->survey, address) : 0;
    return label && flow_node_at(flow, label) != NO_NODE;
}

enum array { ARRAY_UNKNOWN, ARRAY_OF_LABELS, ARRAY_OF_FUNCTIONS };

/* Tells a computed goto from a tail call. The array's address may have been taken before a loop. */
static enum array array_of(const struct flow *flow, const struct facts *facts,
                           const struct instruction *load)
{
    uint32_t writer = writer_of(flow, flow_node_at(flow, load->address), load->base);
    if (writer == NO_NODE)
        return facts->label_bases & 1U << load->base ? ARRAY_OF_LABELS : ARRAY_UNKNOWN;
    uint64_t address = address_made_by(flow, writer);
    if (holds_own_label(flow, address))
        return ARRAY_OF_LABELS;
    return address && facts->label_bases && !flow->function->uses_red_zone ? ARRAY_OF_FUNCTIONS
                                                                           : ARRAY_UNKNOWN;
}

static struct facts gather_facts(const struct flow *flow)
{
    struct facts facts = {.is_x86 = flow->survey->image->machine == EM_X86_64,
                          .lacks_epilogue_rules = true};
    const struct instruction *load;
    for (uint32_t i = 1; i < flow->count; i++) {
        const struct node *node = &flow->nodes[i];
        uint8_t marks = node->bytes ? *survey_mark(flow->survey, node->instruction.address) : 0;
        facts.labels += (marks & MARK_LABEL) != 0;
        facts.cases += (marks & MARK_CASE) != 0;
        if (node->is_frameless && !node[-1].is_frameless && node->follows_on)
            facts.lacks_epilogue_rules = false;
        if (node->instruction.step == STEP_INDIRECT)
            facts.summed_jumps += origin_of(flow, i, &load) == ORIGIN_SUM;
    }
    for (uint32_t i = 0; facts.labels && i < flow->count; i++)
        if (holds_own_label(flow, address_made_by(flow, i)))
            facts.label_bases |= 1U << flow->nodes[i].instruction.result;
    return facts;
}

static bool has_no_frame(const struct flow *flow, const struct facts *facts, uint32_t index)
{
    const struct node *node = &flow->nodes[index];
    return node->is_frameless ||
           (facts->lacks_epilogue_rules &&
            (follows_release(flow, index) ||
             (!facts->is_x86 && (node->instruction.step != STEP_INDIRECT || !facts->labels))));
}

/* For a table at a constant address. */
static bool leads_to_own_case(const struct flow *flow, const struct instruction *load)
{
    enum { ENTRIES_TRIED = 64 };
    struct bytes table = image_bytes(flow->survey->image, load->target);
    uint64_t to;
    for (size_t i = 0; i < ENTRIES_TRIED && (i + 1) * sizeof to <= table.size; i++) {
        memcpy(&to, table.start + i * sizeof to, sizeof to);
        uint32_t node = flow_node_at(flow, to);
        if (node && node != NO_NODE)
            return true;
        if (!survey_has(flow->survey, to, MARK_START) ||
            (to != flow->function->end && survey_has(flow->survey, to, MARK_CALLED | MARK_LABEL)))
            break;
    }
    return false;
}

static const char *judge_indirect(struct flow *flow, const struct facts *facts, uint32_t index)
{
    static const char computed[] = "it computes where to jump, and not from a table";
    static const char unclear[] = "an indirect jump may be a tail call or may stay within it";
    struct node *node = &flow->nodes[index];
    const struct instruction *load;
    enum origin origin = origin_of(flow, index, &load);
    if (origin == ORIGIN_SUM && !facts->is_x86)
        return facts->cases || facts->labels ? NULL : computed;
    if (origin == ORIGIN_SUM)
        return flow->function->tables >= (flow->function->has_label_taken ? facts->summed_jumps : 1)
                   ? NULL
                   : computed;
    if (origin == ORIGIN_COMPUTED && (facts->labels || flow->function->tables))
        return computed;
    bool is_constant_table = origin == ORIGIN_ARRAY && load->reference == REFERS_TO_CONSTANT;
    if (is_constant_table && leads_to_own_case(flow, load))
        return NULL;
    if (!has_no_frame(flow, facts, index))
        return facts->labels || facts->cases ? NULL : "it jumps away with its frame in place";
    if (!follows_epilogue(flow, index) && !is_constant_table) {
        enum array array =
            origin == ORIGIN_ARRAY && facts->labels ? array_of(flow, facts, load) : ARRAY_UNKNOWN;
        if (array == ARRAY_OF_LABELS)
            return NULL;
        if ((facts->labels && array != ARRAY_OF_FUNCTIONS) ||
            (origin == ORIGIN_UNKNOWN && flow->function->tables > facts->summed_jumps))
            return unclear;
    }
    node->is_exit = true;
    uint32_t traits = node->instruction.traits;
    return traits & USES_RED_ZONE || (traits & USES_MEMORY && flow->function->uses_red_zone)
               ? "a tail call may take its target from the red zone"
               : NULL;
}

/* Some assembly routines take or return a value in the flags, which a sled would change. */
static const char passes_flags[] = "it passes a value in the flags";

static bool reads_flags_from(const struct survey *survey, uint64_t address)
{
    for (int i = 0; i < LOOK_BACK; i++) {
        struct instruction instruction = survey_decode(survey, address);
        if (instruction.traits & (READS_FLAGS | WRITES_FLAGS))
            return instruction.traits & READS_FLAGS;
        if (instruction.step != STEP_ON && instruction.step != STEP_JUMP)
            break;
        address = instruction.step == STEP_ON ? instruction_end(&instruction) : instruction.target;
    }
    return false;
}

static bool owns(const struct flow *flow, uint64_t address)
{
    uint32_t part = survey_part_at(flow->survey, address);
    return part != NO_PART && flow->survey->parts[part].owner == flow->function->owner;
}

static bool skips_lock_prefix(const struct flow *flow, uint64_t to)
{
    enum { LOCK = 0xf0 };
    uint32_t index = flow_node_at(flow, to - 1);
    return index != NO_NODE && *image_code(flow->survey->image, to - 1).start == (char)LOCK &&
           node_is_reached(&flow->nodes[index]);
}

static const char *judge_direct(struct flow *flow, const struct facts *facts, uint32_t index)
{
    const struct survey *survey = flow->survey;
    struct node *node = &flow->nodes[index];
    uint64_t to = node->instruction.target;
    if (to != flow->function->start && owns(flow, to))
        return skips_lock_prefix(flow, to) ? NULL : "it jumps into the middle of an instruction";
    uint32_t number = survey_part_at(survey, to);
    bool has_part = number != NO_PART;
    struct part part = has_part ? survey->parts[number] : (struct part){.owner = NO_PART};
    bool is_function = has_part
                           ? part.owner == NO_PART ||
                                 (part.owner == number && to == part.start && part.starts_frameless)
                           : !flow->function->uses_red_zone;
    /* Code that cannot be reached may have a label at the very end, or in an empty cold part. */
    bool is_at_end = owns(flow, to - 1);
    bool is_frameless = has_no_frame(flow, facts, index);
    if (is_at_end && !(has_part && is_function && is_frameless))
        return NULL;
    if (!is_function)
        return "it jumps into another function's code";
    if (!is_frameless)
        return "it jumps away with its frame in place";
    node->is_exit = true;
    if (reads_flags_from(survey, to))
        return passes_flags;
    return flow->function->uses_red_zone && part.owner != NO_PART &&
                   !survey_has(survey, to, MARK_CALLED | MARK_LABEL)
               ? "it may share its red zone with the code that it jumps to"
               : NULL;
}

const char *flow_find_exits(struct flow *flow)
{
    struct facts facts = gather_facts(flow);
    const char *first_doubt = NULL;
    if (flow->function->has_label_taken && !flow->function->has_indirect_jump)
        first_doubt = "an address inside it is taken, which may be that of data";
    if (survey_has(flow->survey, flow->function->start, MARK_CASE) && flow->function->tables)
        first_doubt = "a jump table leads to its first instruction";
    if (reads_flags_from(flow->survey, flow->function->start))
        first_doubt = passes_flags;
    for (uint32_t i = 0; i < flow->count; i++) {
        struct node *node = &flow->nodes[i];
        const struct instruction *instruction = &node->instruction;
        const char *doubt = NULL;
        if (instruction->step == STEP_RETURN) {
            node->is_exit = true;
            if (facts.is_x86 && !has_no_frame(flow, &facts, i))
                doubt = "it returns with its frame in place";
        } else if (instruction->step == STEP_INDIRECT) {
            doubt = judge_indirect(flow, &facts, i);
        } else if (instruction->step == STEP_CALL) {
            uint32_t callee = instruction->reference == REFERS_TO_CODE
                                  ? flow_node_at(flow, instruction->target)
                                  : NO_NODE;
            if (callee && callee != NO_NODE)
                doubt = "it calls into its own middle";
        } else if (instruction->reference == REFERS_TO_CODE && node->target == NO_NODE) {
            doubt = judge_direct(flow, &facts, i);
        }
        if (node->is_exit && flow->function->may_return_flags)
            doubt = passes_flags;
        first_doubt = first_doubt ? first_doubt : doubt;
    }
    return first_doubt;
}
