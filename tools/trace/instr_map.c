#include "tools/trace/instr_map.h"

#include "tools/base/message.h"
#include "tools/trace/input.h"
#include "tools/trace/yaml_input.h"

#include <unistd.h>

struct symbols *symbols_of_file(const char *path)
{
    struct input input;
    if (!input_open(&input, path))
        return NULL;
    struct symbols *symbols = symbols_new(bytes_of(path));
    struct text trouble = {0};
    symbols->module.is_program = true;
    symbols->is_yaml = input.start_size < SELFMAG || memcmp(input.start, ELFMAG, SELFMAG) != 0;
    const char *failure = symbols->is_yaml ? yaml_read_map(symbols, input.fd, &trouble)
                                           : symbols_read_elf(symbols, input.fd);
    close(input.fd);
    if (failure) {
        say("cannot read the instrumentation map %s: %s", input.name, failure);
        symbols_free(symbols);
        symbols = NULL;
    }
    text_free(&trouble);
    return symbols;
}
