#include "tools/code/survey.h"

#include "fdr/base/search.h"
#include "patcher/unwind/rules.h"
#include "tools/base/array.h"
#include "tools/code/findings.h"

#include <stdlib.h>
#include <sys/param.h>

uint32_t survey_part_at(const struct survey *survey, uint64_t address)
{
    size_t low = COUNT_BEFORE(i, survey->part_count, survey->parts[i].end <= address);
    return low < survey->part_count && survey->parts[low].start <= address ? (uint32_t)low
                                                                           : NO_PART;
}

struct instruction survey_decode(const struct survey *survey, uint64_t address)
{
    struct instruction instruction = {.step = STEP_UNKNOWN};
    struct bytes code = image_code(survey->image, address);
    if (code.size)
        decoder_read(survey->decoder, code, address, &instruction);
    return instruction;
}

static int compare_slots(const void *a, const void *b)
{
    return ORDER(((const struct label_slot *)a)->address, ((const struct label_slot *)b)->address);
}

uint64_t survey_label_in(const struct survey *survey, uint64_t address)
{
    const struct label_slot key = {address, 0}, *slot = survey->label_slots
                                                            ? bsearch(&key, survey->label_slots,
                                                                      survey->label_slot_count,
                                                                      sizeof key, compare_slots)
                                                            : NULL;
    return slot ? slot->label : 0;
}

void survey_fix(struct survey *survey, uint64_t start, uint64_t end)
{
    end = MIN(end, survey->image->code_end);
    for (uint64_t at = MAX(start, survey->image->code_start); at < end; at++)
        *survey_mark(survey, at) = (*survey_mark(survey, at) & ~MARK_FREE) | MARK_FIXED;
}

static int compare_parts(const void *a, const void *b)
{
    const struct part *left = a, *right = b;
    return left->start != right->start ? ORDER(left->start, right->start)
                                       : ORDER(left->entry, right->entry);
}

static struct part part_of(const struct frame_entry *entry, uint16_t machine)
{
    struct rules_cursor cursor;
    rules_start(&cursor, entry);
    const struct rules *rules = rules_at(&cursor, entry->start);
    const struct rule *way_back = rules_find(rules, rules_return_column(machine));
    bool has_caller = !way_back || way_back->kind != DW_CFA_undefined;
    return (struct part){
        .entry = entry,
        .start = entry->start,
        .end = entry->end,
        .next = NO_PART,
        .starts_frameless = rules_are_frameless(rules, machine),
        .has_caller = has_caller,
        .refusal = !has_caller         ? "it has no caller"
                   : entry->is_unusual ? "its unwind table is of a special kind"
                                       : NULL,
    };
}

static void list_parts(struct survey *survey)
{
    struct part *parts = survey->parts = array_new(survey->frames.count, sizeof *parts);
    for (size_t i = 0; i < survey->frames.count; i++)
        parts[i] = part_of(&survey->frames.entries[i], survey->image->machine);
    qsort(parts, survey->frames.count, sizeof *parts, compare_parts);
    size_t kept = 0;
    for (size_t i = 0; i < survey->frames.count; i++) {
        struct part *last = kept ? &parts[kept - 1] : NULL;
        if (!last || parts[i].start >= last->end) {
            parts[kept] = parts[i];
            bool is_plt = strstr(image_section_at(survey->image, parts[i].start)->name, "plt");
            parts[kept].owner = is_plt ? NO_PART : (uint32_t)kept;
            kept++;
        } else if (parts[i].start != last->start || parts[i].end != last->end) {
            last->end = MAX(last->end, parts[i].end);
            last->refusal = "its unwind table overlaps another";
        }
    }
    survey->part_count = kept;
}

static void mark_free_padding(struct survey *survey, const struct findings *findings)
{
    for (size_t i = 0; i < findings->padding_count; i++)
        for (uint64_t at = findings->paddings[i].start;
             at < findings->paddings[i].end && !survey_has(survey, at, (uint8_t)~MARK_START); at++)
            survey_add(survey, at, MARK_FREE);
}

const char *survey_open(struct survey *survey, const struct image *image)
{
    *survey = (struct survey){.image = image, .decoder = decoder_new(image->machine)};
    if (image_section_named(image, ".go.buildinfo") || image_section_named(image, ".gopclntab") ||
        image_section_named(image, ".note.go.buildid"))
        return "it holds Go code, whose runtime moves stacks and must know every instruction";
    const char *failure = frames_read(&survey->frames, image);
    if (failure)
        return failure;
    survey->marks = array_new(image->code_end - image->code_start + 1, 1);
    list_parts(survey);

    struct findings findings = {0};
    sweep_code(survey, &findings);
    mark_targets(survey, &findings);
    if (survey->label_slots)
        qsort(survey->label_slots, survey->label_slot_count, sizeof *survey->label_slots,
              compare_slots);
    find_owners(survey, &findings);
    mark_free_padding(survey, &findings);
    free(findings.jumps);
    free(findings.references);
    free(findings.paddings);
    return NULL;
}

void survey_close(struct survey *survey)
{
    if (survey->decoder)
        decoder_free(survey->decoder);
    free(survey->frames.entries);
    free(survey->parts);
    free(survey->label_slots);
    free(survey->marks);
}
