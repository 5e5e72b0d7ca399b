/* `luge sleds`: lists, checks and disassembles the sleds of a program or library. */
#include "patcher/globs.h"
#include "tools/base/flags.h"
#include "tools/base/message.h"
#include "tools/commands.h"
#include "tools/names/demangle.h"
#include "tools/names/missing.h"
#include "tools/sleds/ways_out.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct listing {
    struct binary binary;
    bool faults_only, no_demangle;
    struct text out;
    size_t functions, sleds, faults, unchecked;
};

static const char *kind_name(uint8_t kind)
{
    static const char *const names[SLED_KIND_COUNT] = {"entry",     "exit",   "tail",
                                                       "entry+arg", "custom", "typed"};
    return kind < SLED_KIND_COUNT ? names[kind] : "unknown";
}

static void put_name(struct listing *listing, const char *raw)
{
    struct text plain = {0};
    if (listing->no_demangle || !demangle(raw, false, &plain))
        text_put(&plain, *raw ? raw : "(no symbol)");
    text_printable(&listing->out, (struct bytes){plain.start, plain.size});
    text_free(&plain);
}

/* The instructions from `address` to `end`. A run of equal ones is written once, with a count. */
static void put_code(struct listing *listing, uint64_t address, uint64_t end)
{
    struct text *out = &listing->out;
    for (const char *separator = ""; address < end; separator = "; ") {
        text_put(out, separator);
        struct bytes code = binary_code(&listing->binary, address);
        size_t size = decoder_print(listing->binary.decoder, code, address, out), count = 1;
        if (!size) {
            text_put(out, "(no instruction)");
            return;
        }
        while (address + count * size < end && (count + 1) * size <= code.size &&
               memcmp(code.start, code.start + count * size, size) == 0)
            count++;
        if (count > 1)
            text_format(out, " (%zu times)", count);
        address += count * size;
    }
}

static void put_row(struct listing *listing, uint64_t address, const char *kind, uint64_t end,
                    const char *fault)
{
    listing->faults += fault != NULL;
    if (listing->faults_only && !fault)
        return;
    text_format(&listing->out, "  %#10" PRIx64 "  %-9s  ", address, kind);
    put_code(listing, address, end);
    if (fault)
        text_format(&listing->out, "  <- FAULT: %s", fault);
    text_put(&listing->out, "\n");
}

static void put_sled(struct listing *listing, const struct sled *sled, const char *flaw)
{
    const struct sled_map *map = &listing->binary.map;
    struct sled_site site = binary_site(&listing->binary, sled);
    /* The jump or return that a sled stands before is shown with it. */
    bool precedes =
        sled->kind == SLED_TAIL || (sled->kind == SLED_EXIT && !sled_is_return(map, &site));
    put_row(listing, sled->address, kind_name(sled->kind),
            sled->address + sled_arch_of(map)->size(site.kind) + precedes,
            flaw ? flaw : sled_check(map, &site));
}

static void put_function(struct listing *listing, uint32_t index)
{
    const struct sled_map *map = &listing->binary.map;
    const struct sled_function *function = &map->functions[index];
    size_t faults_before = listing->faults;
    listing->out.size = 0;
    text_format(&listing->out, "%" PRIu32 " ", index + 1);
    put_name(listing, sled_map_name(map, index));
    text_put(&listing->out, "\n");
    for (uint32_t i = 0; i < function->sled_count; i++)
        put_sled(listing, &map->sleds[function->first_sled + i],
                 i ? NULL : sled_check_function(map, index));

    struct ways_out ways = ways_out_find(&listing->binary, index);
    for (size_t i = 0; i < ways.count; i++)
        put_row(listing, ways.unrecorded[i], "-", ways.unrecorded[i] + 1,
                "this way out has no exit sled");
    free(ways.unrecorded);
    listing->unchecked += !ways.is_complete;
    listing->functions++;
    listing->sleds += function->sled_count;
    if (!listing->faults_only || listing->faults > faults_before)
        fputs(text_string(&listing->out), stdout);
}

static void put_untraced(struct listing *listing)
{
    struct bytes notes = listing->binary.untraced;
    listing->out.size = 0;
    for (size_t at = 0, size; at < notes.size; at += size + 1) {
        size = strnlen(notes.start + at, notes.size - at);
        text_put(&listing->out, "left untraced: ");
        text_printable(&listing->out, (struct bytes){notes.start + at, size});
        text_put(&listing->out, "\n");
    }
    fputs(text_string(&listing->out), stdout);
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void put_summary(const struct listing *listing)
{
    printf("%s: %zu function%s, %zu sled%s, %zu fault%s\n",
           sled_arch_of(&listing->binary.map)->name, listing->functions, plural(listing->functions),
           listing->sleds, plural(listing->sleds), listing->faults, plural(listing->faults));
    if (listing->unchecked)
        printf("The ways out of %zu function%s were not all checked: %s.\n", listing->unchecked,
               plural(listing->unchecked),
               listing->binary.has_symbols ? "a size is missing, or capstone lacks an instruction"
                                           : "the file is stripped");
}

int sleds_command(int argc, char **argv)
{
    static const struct usage usage = {
        "luge sleds BINARY [GLOB...] [OPTIONS]",
        "Lists and disassembles the sleds of a program or library, for either CPU. Exits with 1 "
        "if\n"
        "one cannot be patched, or if a function has a way out with no sled. Globs pick functions.",
        "  luge sleds ./app 'parse*'\n",
    };
    struct listing listing = {0};
    struct words debug_dirs = {0};
    const struct flag flags[] = {
        {"faults", NULL, flag_switch, &listing.faults_only, "List only what is wrong"},
        {"no-demangle", NULL, flag_switch, &listing.no_demangle, "Show raw symbol names"},
        {"debug-dir", "DIR", flag_words, &debug_dirs, "Also look here for its debug file"},
        {0},
    };
    struct words operands = {0};
    flags_parse(argc, argv, &usage, (const struct flag *const[]){flags, NULL}, &operands);
    if (!operands.count)
        fail(EXIT_USAGE, "name a program or library, as in `luge sleds ./app`");
    const char *path = operands.items[0];
    size_t glob_count = operands.count - 1;
    struct glob_set *globs = glob_set_new((char *const *)operands.items + 1, glob_count);
    if (!globs)
        fail(EXIT_FAILURE, "out of memory");

    binary_open(&listing.binary, path);
    names_find_missing(&listing.binary.map, path, 0, debug_dirs);
    const struct sled_map *map = &listing.binary.map;
    for (uint32_t i = 0; i < map->function_count; i++)
        if (map->functions[i].sled_count &&
            (!glob_count || glob_set_match(globs, sled_map_name(map, i))))
            put_function(&listing, i);
    put_untraced(&listing);
    if (!map->function_count)
        fail(EXIT_FAILURE, "%s has no sleds; build it with `luge cc`", path);
    for (size_t i = 0; i < glob_count; i++)
        if (!glob_set_was_matched(globs, i))
            fail(EXIT_FAILURE, "no function with sleds matches '%s'; leave it out to list them all",
                 operands.items[i + 1]);
    put_summary(&listing);

    glob_set_free(globs);
    binary_close(&listing.binary);
    text_free(&listing.out);
    free(operands.items);
    free(debug_dirs.items);
    return listing.faults > 0;
}
