/* Any text is refused with a reason, or gives options that survive being written out. */
#include "fdr/protocol/options.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    /* @FILE may name files in the fuzzer's own folder only. */
    if (memchr(bytes, '@', size) && memchr(bytes, '/', size))
        return -1;
    char *text = strndup((const char *)bytes, size);
    struct options options = {0}, again = {0};
    if (options_parse(&options, text)) {
        char *written = options_text(&options);
        REQUIRE(written && options_parse(&again, written));
        char *rewritten = options_text(&again);
        REQUIRE(rewritten && !strcmp(written, rewritten));
        free(written);
        free(rewritten);
    } else {
        REQUIRE(options.trouble[0]);
    }
    options_free(&options);
    options_free(&again);
    free(text);
    return 0;
}
