#include "runtime/sites/values/trust.h"

#include "runtime/event/values/peek.h"
#include "runtime/os/mappings.h"
#include "runtime/sites/module.h"

#include <unistd.h>

struct survey {
    uintptr_t program_start, program_limit; /* By its headers. */
    uintptr_t program_end;                  /* It is readable without a gap up to here. */
    uintptr_t heap_end, heap_start;
};

static bool look_at(const struct mapping *mapping, void *pointer)
{
    struct survey *survey = pointer;
    if (mapping->is_readable && mapping->start <= survey->program_end &&
        survey->program_end < mapping->end)
        survey->program_end = MIN(mapping->end, survey->program_limit);
    if (mapping->is_readable && mapping->start < survey->heap_end &&
        survey->heap_end <= mapping->end)
        survey->heap_start = mapping->start;
    return true;
}

static struct survey survey_memory(const struct live_code *program)
{
    struct survey survey = {UINTPTR_MAX, 0, 0, (uintptr_t)sbrk(0), 0};
    for (size_t i = 0; i < program->segment_count; i++) {
        const ElfW(Phdr) *segment = &program->segments[i];
        uintptr_t start = program->base + segment->p_vaddr;
        if (segment->p_type == PT_LOAD) {
            survey.program_start = MIN(survey.program_start, start);
            survey.program_limit = MAX(survey.program_limit, start + segment->p_memsz);
        }
    }
    survey.program_end = survey.program_start;
    /* With another allocator the heap may still be empty. */
    survey.heap_start = survey.heap_end;
    mappings_for_each(look_at, &survey);
    return survey;
}

void trust_memory(void)
{
    static bool has_looked;
    struct trusted_memory *trusted = &trusted_memory;
    uint32_t changes = trusted->changes;
    struct survey survey = survey_memory(&all_modules->code);
    trusted->program_start = trusted->heap_start = 0;
    trusted->program_end = survey.program_end;
    trusted->program_start = survey.program_start;
    trusted->heap_start = survey.heap_start;
    if (!has_looked)
        trusted->stacks = has_looked = true;
    /* peek_distrust() counts first, so either it sees these ranges or we see its count. */
    if (trusted->changes != changes)
        trusted->program_start = trusted->heap_start = 0;
}
