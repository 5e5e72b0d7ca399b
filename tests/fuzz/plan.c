/* Any bytes are refused, or give a plan whose windows lie apart, in code, over the file's bytes. */
#include "patcher/detours/plan.h"
#include "tests/fuzz/fuzz.h"
#include "tools/base/array.h"
#include "tools/plan/planner.h"

static void check_windows(const struct image *image, const struct plan *plan)
{
    uint8_t *taken = array_new(image->code_end - image->code_start, 1);
    for (uint32_t i = 0; i < plan->header->window_count; i++) {
        const struct plan_window *window = &plan->windows[i];
        for (size_t at = 0; at < window->size; at++) {
            struct bytes code = image_code(image, window->address + at);
            REQUIRE(code.size && (uint8_t)*code.start == window->original[at]);
            REQUIRE(!taken[window->address + at - image->code_start]++);
        }
    }
    free(taken);
}

static void plan_image(const struct image *image, const struct sled_map *map)
{
    struct survey survey;
    if (!survey_open(&survey, image)) {
        struct verdict *verdicts = array_new(survey.part_count, sizeof *verdicts);
        struct text bytes = {0};
        struct plan plan;
        REQUIRE(!planner_run(&survey, map, &bytes, verdicts));
        REQUIRE(plan_view(&plan, bytes.start, bytes.size) && plan.size == bytes.size);
        check_windows(image, &plan);
        text_free(&bytes);
        free(verdicts);
    }
    survey_close(&survey);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char *copy = memcpy(array_new(size, 1), bytes, size);
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(copy, size);
    struct sled_map map;
    if (!sled_map_read(&map, elf)) {
        struct image image;
        if (!image_open(&image, elf))
            plan_image(&image, &map);
        image_close(&image);
        sled_map_free(&map);
    }
    elf_end(elf);
    free(copy);
    return 0;
}
