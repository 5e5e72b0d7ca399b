/* Tells cold parts from functions, also without symbols. To take a function for a part of its only
 * caller loses a name. The reverse would put a sled where the red zone may be in use. */
#include "tools/base/array.h"
#include "tools/code/findings.h"

#include <stdlib.h>

/* The jumps that arrive at a part. */
struct arrivals {
    uint32_t from;
    bool from_several;
    bool from_previous; /* GCC writes a cold part's frame entry right after its function's. */
    bool by_branch;     /* From that one. */
    bool in_middle;
    uint32_t goes_back_to; /* A part in whose middle one of its own jumps ends. */
};

static struct arrivals *list_arrivals(const struct survey *survey, const struct findings *findings)
{
    struct arrivals *all = array_new(survey->part_count, sizeof *all);
    for (size_t i = 0; i < survey->part_count; i++)
        all[i].from = all[i].goes_back_to = NO_PART;
    for (size_t i = 0; i < findings->jump_count; i++) {
        const struct link *jump = &findings->jumps[i];
        uint32_t to = survey_part_at(survey, jump->to);
        if (to == NO_PART || jump->from == NO_PART || survey->parts[to].owner == NO_PART)
            continue;
        struct arrivals *arrivals = &all[to];
        bool in_middle = jump->to != survey->parts[to].start;
        if (in_middle)
            all[jump->from].goes_back_to = to;
        arrivals->from_several |= arrivals->from != NO_PART && arrivals->from != jump->from;
        if (survey->parts[jump->from].entry + 1 == survey->parts[to].entry) {
            arrivals->from = jump->from;
            arrivals->from_previous = true;
            /* A case that cannot happen may have its label at the function's very end. */
            arrivals->by_branch |=
                jump->kind == LINK_BRANCH && jump->to != survey->parts[jump->from].end;
        } else if (!arrivals->from_previous) {
            arrivals->from = jump->from;
        }
        arrivals->in_middle |= in_middle && arrivals->from == jump->from;
    }
    return all;
}

static bool is_piece(const struct survey *survey, const struct part *part)
{
    return !part->starts_frameless || ((part->is_named_cold || part->is_among_labels) &&
                                       !survey_has(survey, part->start, MARK_CALLED));
}

/* A piece that no jump is known to reach belongs to the function before it, if that has a computed
 * goto. */
static void add_computed_arrivals(const struct survey *survey, struct arrivals *all)
{
    const struct frame_entry *end = survey->frames.entries + survey->frames.count;
    for (uint32_t from = 0; from < survey->part_count; from++) {
        const struct part *function = &survey->parts[from];
        uint32_t to = function->has_indirect_jump && function->entry + 1 < end
                          ? survey_part_at(survey, function->entry[1].start)
                          : NO_PART;
        if (to != NO_PART && all[to].from == NO_PART && is_piece(survey, &survey->parts[to]) &&
            survey->parts[to].has_caller &&
            !survey_has(survey, survey->parts[to].start, MARK_CALLED))
            all[to].from = from;
    }
}

static bool is_cold(const struct survey *survey, uint32_t index, const struct arrivals *all)
{
    const struct part *part = &survey->parts[index];
    const struct arrivals *arrivals = &all[index];
    if (arrivals->from == NO_PART || (arrivals->from_several && !arrivals->from_previous))
        return false;
    if (is_piece(survey, part))
        return true;
    /* A function that its cold part jumps back into is not that part's. */
    const struct part *from = &survey->parts[arrivals->from];
    if (survey_has(survey, part->start, MARK_CALLED) || is_piece(survey, from) ||
        (part->entry + 1 == from->entry && arrivals->in_middle))
        return false;
    if (arrivals->in_middle || arrivals->goes_back_to == arrivals->from)
        return true;
    if (survey_has(survey, part->start, MARK_LABEL))
        return false;
    return from->uses_red_zone ||
           (arrivals->from_previous &&
            (arrivals->by_branch || (arrivals->from + 1 != index && !arrivals->from_several)));
}

/* With a section for each basic block, a part may be reached only from other parts. */
static void follow_named_parts(struct survey *survey, const struct findings *findings)
{
    enum { ROUNDS_MAX = 32 };
    struct part *parts = survey->parts;
    bool has_changed = true;
    for (int round = 0; round < ROUNDS_MAX && has_changed; round++) {
        has_changed = false;
        for (size_t i = 0; i < findings->jump_count; i++) {
            const struct link *jump = &findings->jumps[i];
            uint32_t to = survey_part_at(survey, jump->to);
            uint32_t owner = jump->from == NO_PART ? NO_PART : parts[jump->from].owner;
            if (to != NO_PART && owner != NO_PART && parts[to].owner == to &&
                parts[to].is_named_cold && is_piece(survey, &parts[to]) &&
                !is_piece(survey, &parts[owner])) {
                parts[to].owner = owner;
                has_changed = true;
            }
        }
    }
}

static void join(struct part *function, struct part *part, uint32_t index)
{
    part->next = function->next;
    function->next = index;
    function->tables += part->tables;
    function->refusal = function->refusal ? function->refusal : part->refusal;
    function->uses_red_zone |= part->uses_red_zone;
    function->has_indirect_jump |= part->has_indirect_jump;
    function->has_label_taken |= part->has_label_taken;
}

void find_owners(struct survey *survey, const struct findings *findings)
{
    struct arrivals *arrivals = list_arrivals(survey, findings);
    struct part *parts = survey->parts;
    add_computed_arrivals(survey, arrivals);
    for (uint32_t i = 0; i < survey->part_count; i++) {
        uint32_t from = arrivals[i].from;
        if (parts[i].owner == i && is_cold(survey, i, arrivals) && parts[from].owner == from &&
            !is_piece(survey, &parts[from]) && !is_cold(survey, from, arrivals))
            parts[i].owner = from;
    }
    follow_named_parts(survey, findings);
    for (uint32_t i = (uint32_t)survey->part_count; i--;) {
        if (parts[i].owner == i && is_piece(survey, &parts[i]))
            parts[i].refusal = "it is a piece of code that no call enters";
        else if (parts[i].owner != i && parts[i].owner != NO_PART)
            join(&parts[parts[i].owner], &parts[i], i);
    }
    for (size_t i = 0; i < findings->jump_count; i++) {
        const struct link *jump = &findings->jumps[i];
        uint32_t to = survey_part_at(survey, jump->to);
        if (to == NO_PART || jump->from == NO_PART || parts[to].owner != parts[jump->from].owner)
            survey_add(survey, jump->to, MARK_ANCHOR);
    }
    free(arrivals);
}
