/* `luge extract` */
#include "tools/base/digits.h"
#include "tools/base/message.h"
#include "tools/commands.h"
#include "tools/names/demangle.h"
#include "tools/output/destination.h"
#include "tools/output/yaml_text.h"
#include "tools/trace/instr_map.h"
#include "tools/trace/yaml_input.h"
#include "tools/xray/object_file.h"

#include <stdlib.h>

enum { ROW_ROOM = 256 };

static const struct usage usage = {
    "luge extract BINARY [OPTIONS]",
    "Lists a program's sleds as the YAML map of llvm-xray, which --instr_map takes.",
    "  luge extract ./app --symbolize -o app.yaml\n",
};

static char *put_hexadecimal(char *to, uint64_t number)
{
    for (int shift = (63 - __builtin_clzll(number | 1)) & ~3; shift >= 0; shift -= 4)
        *to++ = "0123456789ABCDEF"[number >> shift & 15];
    return to;
}

static void add_sled(struct text *out, uint32_t id, uint64_t function, const struct sled *sled,
                     const struct text *name)
{
    char *to = put_number(PUT(text_room(out, ROW_ROOM), "- { id: "), id);
    to = put_hexadecimal(PUT(to, ", address: 0x"), sled->address);
    to = put_hexadecimal(PUT(to, ", function: 0x"), function);
    to = stpcpy(PUT(to, ", kind: "), yaml_sled_kinds[sled->kind]);
    to = stpcpy(PUT(to, ", always-instrument: "), sled->always_instrument ? "true" : "false");
    text_end_at(out, PUT(to, ", function-name: "));
    text_add(out, name->start, name->size);
    to = text_room(out, ROW_ROOM);
    if (sled->version)
        to = put_number(PUT(to, ", version: "), sled->version);
    text_end_at(out, PUT(to, " }\n"));
}

int extract_command(int argc, char **argv)
{
    struct trace_request request = {0};
    const char *output = NULL;
    bool symbolize = false;
    const struct flag flags[] = {
        {"output o", "FILE", flag_text, &output, "Write here, not to standard output"},
        {"symbolize s", NULL, flag_switch, &symbolize, "Give the functions' names"},
        {"no-demangle", NULL, flag_switch, &request.no_demangle, "Give raw symbol names"},
        {"demangle", NULL, flag_switch_off, &request.no_demangle, NULL},
        {"debug-dir", "DIR", flag_words, &request.debug_dirs, "Also look here for its debug file"},
        {0},
    };
    flags_parse(argc, argv, &usage, (const struct flag *[]){flags, NULL}, &request.logs);
    if (request.logs.count != 1)
        fail(EXIT_USAGE, "name one program, library or object file: %s", usage.synopsis);
    struct destination *destination = destination_open(output, &request);
    struct symbols *symbols = symbols_of_object_file(request.logs.items[0]);
    if (!symbols && !(symbols = symbols_of_file(request.logs.items[0])))
        return EXIT_FAILURE;

    const struct sled_map *map = &symbols->map;
    struct text out = {0}, scratch = {0}, name = {0};
    text_put(&out, "---\n");
    for (uint32_t i = 0; i < map->function_count; i++) {
        const char *raw_name = symbolize ? symbols_name(symbols, i, request.debug_dirs) : "";
        name.size = 0;
        text_yaml(&name, whole_name(raw_name, !request.no_demangle, &scratch));
        const struct sled_function *function = &map->functions[i];
        for (uint32_t n = 0; n < function->sled_count; n++) {
            const struct sled *sled = &map->sleds[function->first_sled + n];
            if (sled->kind >= SLED_KIND_COUNT)
                fail(EXIT_FAILURE, "%s has a sled of the unknown kind %u; `luge sleds` shows it",
                     request.logs.items[0], sled->kind);
            add_sled(&out, symbols->is_yaml ? symbols->yaml_ids[i] : i + 1, function->address, sled,
                     &name);
        }
        destination_write_if_full(destination, &out);
    }
    text_put(&out, "...\n");
    destination_write(destination, &out);
    destination_close(destination);
    text_free(&out);
    text_free(&scratch);
    text_free(&name);
    symbols_free(symbols);
    return EXIT_SUCCESS;
}
