/* Any bytes are refused, or give an instrumentation map whose names can be shown. */
#include "tests/fuzz/fuzz.h"
#include "tools/names/abridge.h"
#include "tools/names/demangle.h"
#include "tools/names/symbols.h"
#include "tools/trace/instr_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct symbols *symbols = symbols_of_file(file_with(bytes, size));
    if (!symbols)
        return 0;
    const struct sled_map *map = &symbols->map;
    struct text whole = {0}, shortened = {0};
    REQUIRE(symbols_match(symbols, symbols));
    for (uint32_t i = 0; i < map->function_count; i++) {
        REQUIRE(map->functions[i].first_sled + map->functions[i].sled_count <= map->sled_count);
        REQUIRE(symbols_index(symbols, i + 1) < map->function_count);
        whole.size = 0;
        if (demangle(symbols_name(symbols, i, (struct words){0}), false, &whole))
            abridge((struct bytes){whole.start, whole.size}, DROP_PARAMETERS | FOLD_BRACKETS,
                    SIZE_MAX, &shortened);
    }
    text_free(&whole);
    text_free(&shortened);
    symbols_free(symbols);
    return 0;
}
