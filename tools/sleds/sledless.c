#include "tools/sleds/sledless.h"

#include "tools/base/array.h"
#include "tools/base/message.h"
#include "tools/names/missing.h"
#include "tools/plan/planner.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void sledless_list(struct binary *binary, const struct sledless_request *request)
{
    const struct survey *survey = &binary->survey;
    struct verdict *verdicts = array_new(survey->part_count, sizeof *verdicts);
    struct text plan = {0}, line = {0};
    const char *failure = binary->failure;
    if (failure || (failure = planner_run(&binary->survey, &binary->map, &plan, verdicts)))
        fail(EXIT_FAILURE, "%s%s cannot be patched: %s", request->path,
             binary->map.function_count ? "" : " has no sleds; build it with `luge cc`, as it",
             failure);

    struct sled_map named = sled_map_like(&binary->map);
    for (size_t i = 0; i < survey->part_count; i++)
        if (verdicts[i].is_sledless)
            ARRAY_ADD(named.functions, named.function_count) =
                (struct sled_function){.address = survey->parts[i].start};
    if ((failure = sled_map_read_symbols(&named, binary->elf)))
        fail(EXIT_FAILURE, "cannot read the names in %s: %s", request->path, failure);
    names_find_missing(&named, request->path, 0, request->debug_dirs);

    size_t listed = 0, patchable = 0;
    for (uint32_t i = 0, function = 0; i < survey->part_count; i++) {
        const char *name = verdicts[i].is_sledless ? sled_map_name(&named, function++) : NULL;
        if (!name || !is_selected(request->selection, name))
            continue;
        listed++;
        patchable += !verdicts[i].refusal;
        if (request->left_out_only && !verdicts[i].refusal)
            continue;
        line.size = 0;
        text_format(&line, "%#10" PRIx64 "  %-9s  ", survey->parts[i].start,
                    verdicts[i].refusal ? "left out" : "patchable");
        binary_put_name(&line, name, request->keeps_raw_names);
        if (verdicts[i].refusal)
            text_format(&line, "  <- %s", verdicts[i].refusal);
        puts(text_string(&line));
    }
    selection_check(request->selection, "without sleds", "leave it out to list them all");
    size_t tenths = listed ? 1000 * patchable / listed : 0;
    printf("%s: %zu of %zu functions without sleds can be patched (%zu.%zu%%), %zu left out\n",
           sled_arch_of(&binary->map)->name, patchable, listed, tenths / 10, tenths % 10,
           listed - patchable);
    sled_map_free(&named);
    text_free(&line);
    text_free(&plan);
    free(verdicts);
}
