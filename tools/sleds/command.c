/* `luge sleds`: lists, checks and disassembles the sleds of a program or library, or says which of
 * its functions can be traced without. */
#include "tools/base/flags.h"
#include "tools/base/message.h"
#include "tools/commands.h"
#include "tools/names/missing.h"
#include "tools/sleds/sledless.h"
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

/* The instructions from `address` to `end`. A run of equal ones is written once, with a count. */
static void put_code(struct listing *listing, uint64_t address, uint64_t end)
{
    struct text *out = &listing->out;
    for (const char *separator = ""; address < end; separator = "; ") {
        text_put(out, separator);
        struct bytes code = image_code(&listing->binary.image, address);
        size_t size = decoder_print(listing->binary.survey.decoder, code, address, out), count = 1;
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
    binary_put_name(&listing->out, sled_map_name(map, index), listing->no_demangle);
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
               listing->binary.failure ? listing->binary.failure
                                       : "not all of their control flow is known");
}

static void put_sleds(struct listing *listing, const struct selection *selection)
{
    const struct sled_map *map = &listing->binary.map;
    for (uint32_t i = 0; i < map->function_count; i++)
        if (map->functions[i].sled_count && is_selected(selection, sled_map_name(map, i)))
            put_function(listing, i);
    put_untraced(listing);
    selection_check(selection, "with sleds", "add --patch for the functions without");
    put_summary(listing);
}

int sleds_command(int argc, char **argv)
{
    static const struct usage usage = {
        "luge sleds BINARY [GLOB...] [OPTIONS]",
        "Lists and disassembles the sleds of a program or library, for either CPU. Exits with 1 "
        "if\n"
        "one cannot be patched, or if a function has a way out with no sled. For a file without "
        "sleds,\n"
        "says which functions `luge record --patch` can trace, and why not the others. Globs pick\n"
        "functions.",
        "  luge sleds ./app 'parse*'\n"
        "  luge sleds /usr/bin/git --patch --faults\n",
    };
    struct listing listing = {0};
    struct words debug_dirs = {0};
    bool sledless = false;
    const struct flag flags[] = {
        {"faults", NULL, flag_switch, &listing.faults_only, "List only what is wrong"},
        {"patch", NULL, flag_switch, &sledless, "List the functions that have no sleds"},
        {"no-demangle", NULL, flag_switch, &listing.no_demangle, "Show raw symbol names"},
        {"debug-dir", "DIR", flag_words, &debug_dirs, "Also look here for its debug file"},
        {0},
    };
    struct words operands = {0};
    flags_parse(argc, argv, &usage, (const struct flag *const[]){flags, NULL}, &operands);
    if (!operands.count)
        fail(EXIT_USAGE, "name a program or library, as in `luge sleds ./app`");
    const char *path = operands.items[0];
    struct selection selection = {operands.items + 1, operands.count - 1, NULL};
    if (!(selection.set = glob_set_new((char *const *)selection.globs, selection.count)))
        fail(EXIT_FAILURE, "out of memory");

    binary_open(&listing.binary, path);
    bool has_sleds = listing.binary.map.function_count;
    if (listing.binary.map.loss && !sledless)
        fail(EXIT_FAILURE, "the sleds of %s cannot be used: %s", path, listing.binary.map.loss);
    if (!has_sleds && listing.faults_only && !sledless)
        fail(EXIT_FAILURE, "%s has no sleds; build it with `luge cc`, or see `luge sleds --patch`",
             path);
    if (!has_sleds && !sledless && !listing.binary.failure)
        say("%s has no sleds; build it with `luge cc`, or use `luge record --patch`", path);
    if (has_sleds && !sledless) {
        names_find_missing(&listing.binary.map, path, 0, debug_dirs);
        put_sleds(&listing, &selection);
    } else {
        sledless_list(&listing.binary,
                      &(struct sledless_request){path, debug_dirs, &selection, listing.faults_only,
                                                 listing.no_demangle});
    }

    glob_set_free(selection.set);
    binary_close(&listing.binary);
    text_free(&listing.out);
    free(operands.items);
    free(debug_dirs.items);
    return listing.faults > 0;
}
