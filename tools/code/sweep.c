/* Decodes all code from front to back, the code between functions too: it may jump into them. */
#include "tools/base/array.h"
#include "tools/code/findings.h"

enum { REGISTERS = 33, TABLE_BASE_DISTANCE = 12 };

struct sweep {
    struct survey *survey;
    struct findings *findings;
    bool is_unreached; /* Only padding has come since an instruction that does not go on. */
    uint64_t callee;   /* Whose flags are still in the register, or 0. */
    /* For AArch64. */
    uint64_t pages[REGISTERS];
    uint64_t last_adr;
    size_t last_adr_reference;
};

static void refer(struct sweep *sweep, uint32_t from, uint64_t to, enum link_kind kind)
{
    ARRAY_ADD(sweep->findings->references, sweep->findings->reference_count) =
        (struct link){to, from, kind};
}

static void follow_padding(struct sweep *sweep, const struct instruction *instruction)
{
    struct findings *findings = sweep->findings;
    if (!sweep->is_unreached || !(instruction->traits & IS_PADDING)) {
        sweep->is_unreached =
            !instruction_goes_on(instruction) && instruction->step != STEP_UNKNOWN;
        return;
    }
    struct span *last =
        findings->padding_count ? &findings->paddings[findings->padding_count - 1] : NULL;
    if (last && last->end == instruction->address)
        last->end = instruction_end(instruction);
    else
        ARRAY_ADD(findings->paddings, findings->padding_count) =
            (struct span){instruction->address, instruction_end(instruction)};
}

/* Some assembly routines return a result in the flags, which a sled would change. */
static void follow_flags(struct sweep *sweep, uint32_t from, const struct instruction *instruction)
{
    if (sweep->callee && instruction->traits & READS_FLAGS && from != NO_PART)
        refer(sweep, from, sweep->callee, LINK_FLAGS);
    if (instruction->step != STEP_ON || instruction->traits & (WRITES_FLAGS | IS_PADDING))
        sweep->callee = 0;
    if (instruction->step == STEP_CALL && instruction->reference == REFERS_TO_CODE)
        sweep->callee = instruction->target;
}

/* AArch64 builds an address from a page and an offset. Its switches add to a label from `adr`. */
static void follow_addresses(struct sweep *sweep, uint32_t from,
                             const struct instruction *instruction)
{
    uint64_t page = sweep->pages[instruction->source];
    if (instruction->traits & OFFSETS && page &&
        survey_mark(sweep->survey, page + instruction->target))
        refer(sweep, from, page + instruction->target, LINK_ADDRESS);
    if (instruction->result)
        sweep->pages[instruction->result] =
            instruction->reference == REFERS_TO_PAGE ? instruction->target : 0;
    if (instruction->reference == REFERS_TO_ADDRESS) {
        sweep->last_adr = instruction->address;
        sweep->last_adr_reference = sweep->findings->reference_count;
    } else if (instruction->traits & SUMS && sweep->last_adr &&
               instruction->address - sweep->last_adr < TABLE_BASE_DISTANCE) {
        sweep->findings->references[sweep->last_adr_reference].kind = LINK_BRANCH;
    }
}

static void note_reference(struct sweep *sweep, uint32_t from, struct span own,
                           const struct instruction *instruction)
{
    struct survey *survey = sweep->survey;
    uint64_t to = instruction->target;
    switch (instruction->reference) {
    case REFERS_TO_CODE:
        survey_add(survey, to,
                   instruction->step != STEP_CALL ? MARK_TARGET : MARK_CALLED | MARK_ANCHOR);
        if (instruction->step != STEP_CALL && (from == NO_PART || to < own.start || to >= own.end))
            ARRAY_ADD(sweep->findings->jumps, sweep->findings->jump_count) =
                (struct link){to, from, instruction->step == STEP_JUMP ? LINK_JUMP : LINK_BRANCH};
        break;
    case REFERS_TO_ADDRESS:
        refer(sweep, from, to, LINK_ADDRESS);
        break;
    case REFERS_TO_MEMORY:
        if (survey_mark(survey, to))
            refer(sweep, from, to, LINK_MEMORY);
        break;
    case REFERS_TO_CONSTANT:
        if (survey->image->has_fixed_address && to >= survey->image->sections->start)
            refer(sweep, from, to,
                  instruction->step == STEP_INDIRECT ? LINK_JUMP_TABLE : LINK_CONSTANT);
        break;
    default:
        break;
    }
}

static void sweep_span(struct sweep *sweep, const struct section *section, struct span span,
                       uint32_t from)
{
    struct survey *survey = sweep->survey;
    struct part gap, *part = from == NO_PART ? &gap : &survey->parts[from];
    bool is_aarch64 = survey->image->machine == EM_AARCH64;
    sweep->callee = 0;
    sweep->is_unreached &= from == NO_PART;
    struct instruction instruction;
    for (uint64_t at = span.start; at < span.end; at += instruction.size) {
        decoder_read(survey->decoder,
                     (struct bytes){section->bytes + (at - section->start), span.end - at}, at,
                     &instruction);
        survey_add(survey, at, MARK_START);
        if (instruction.step == STEP_UNKNOWN)
            part->refusal = "it has an instruction that capstone does not know, or a rare way out";
        if (instruction.traits & USES_RED_ZONE)
            part->uses_red_zone = true;
        if (instruction.step == STEP_INDIRECT)
            part->has_indirect_jump = true;
        follow_padding(sweep, &instruction);
        follow_flags(sweep, from, &instruction);
        if (is_aarch64)
            follow_addresses(sweep, from, &instruction);
        note_reference(sweep, from, span, &instruction);
        /* Between functions, what follows the padding may be data. */
        sweep->is_unreached &= from != NO_PART || instruction.traits & IS_PADDING;
    }
    /* Code that cannot be reached may have a label at the very end. */
    survey_add(survey, span.end, MARK_START);
}

void sweep_code(struct survey *survey, struct findings *findings)
{
    struct sweep sweep = {.survey = survey, .findings = findings};
    const struct image *image = survey->image;
    uint32_t next = 0;
    for (const struct section *section = image->sections;
         section < image->sections + image->section_count; section++) {
        if (!(section->flags & SHF_EXECINSTR))
            continue;
        uint64_t at = section->start;
        sweep.is_unreached = false;
        for (; next < survey->part_count && survey->parts[next].start < section->end; next++) {
            struct span span = {survey->parts[next].start, survey->parts[next].end};
            sweep_span(&sweep, section, (struct span){at, span.start}, NO_PART);
            sweep_span(&sweep, section, span, next);
            at = span.end;
        }
        sweep_span(&sweep, section, (struct span){at, section->end}, NO_PART);
    }
}
