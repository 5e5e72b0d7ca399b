#include "tools/plan/answer.h"

#include "patcher/detours/plan.h"
#include "tools/base/array.h"
#include "tools/names/missing.h"
#include "tools/plan/cache.h"
#include "tools/plan/planner.h"

#include <stdlib.h>

static const char *plan_image(const struct image *image, const struct sled_map *map,
                              struct text *plan)
{
    struct survey survey;
    const char *failure = survey_open(&survey, image);
    if (!failure) {
        struct verdict *verdicts = array_new(survey.part_count, sizeof *verdicts);
        failure = planner_run(&survey, map, plan, verdicts);
        free(verdicts);
    }
    survey_close(&survey);
    return failure;
}

static const char *make_plan(Elf *elf, struct text *plan)
{
    struct sled_map map;
    struct image image = {0};
    const char *failure = sled_map_read(&map, elf);
    if (!failure && !(failure = image_open(&image, elf)))
        failure = plan_image(&image, &map, plan);
    image_close(&image);
    sled_map_free(&map);
    return failure;
}

/* They are not cached, as a debug file may be installed at any time. */
static const char *add_names(struct text *answer, const struct sled_map *blank, Elf *elf,
                             const char *path, pid_t pid)
{
    struct plan plan;
    if (!plan_view(&plan, answer->start, answer->size))
        return "its plan is damaged";
    struct sled_map named = *blank;
    named.function_count = plan.header->function_count;
    named.functions = array_new(named.function_count, sizeof *named.functions);
    for (uint32_t i = 0; i < named.function_count; i++)
        named.functions[i].address = plan.functions[i].parts[0].address;
    const char *failure = sled_map_read_symbols(&named, elf);
    if (!failure) {
        names_find_missing(&named, path, pid, (struct words){0});
        text_add(answer, named.names, named.names_size);
    }
    sled_map_free(&named);
    return failure;
}

const char *plan_answer(Elf *elf, const struct stat *file, const char *path, pid_t pid,
                        struct text *answer)
{
    struct sled_map blank;
    struct plan_cache cache;
    const char *failure = sled_map_read_identity(&blank, elf);
    if (failure)
        return failure;
    plan_cache_open(&cache, file, &blank);
    if (!plan_cache_load(&cache, answer) && !(failure = make_plan(elf, answer)))
        plan_cache_store(&cache, (struct bytes){answer->start, answer->size});
    plan_cache_close(&cache);
    return failure ? failure : add_names(answer, &blank, elf, path, pid);
}
