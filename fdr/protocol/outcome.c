#include "fdr/protocol/outcome.h"

#include "fdr/base/output.h"
#include "fdr/pool/blocks.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The first of some globs, and how many others there are. */
struct some_globs {
    const char *option, *first;
    size_t others;
};

/* Bit N of `chosen` stands for the glob that options_glob() numbers N. */
static struct some_globs some_globs(const struct options *options, const uint64_t *chosen,
                                    size_t count)
{
    struct some_globs some = {0};
    const char *option, *glob;
    for (size_t i = 0; i < count && (glob = options_glob(options, i, &option)); i++)
        if (chosen[i / 64] >> i % 64 & 1)
            some = some.first ? (struct some_globs){some.option, some.first, some.others + 1}
                              : (struct some_globs){option, glob, 0};
    return some;
}

bool outcome_unmatched(const struct pool *pool, const struct options *options,
                       char text[OUTCOME_SIZE])
{
    uint64_t unmatched[POOL_GLOB_WORDS];
    for (size_t i = 0; i < POOL_GLOB_WORDS; i++)
        unmatched[i] = ~pool->header->outcome.matched[i];
    struct some_globs some = some_globs(options, unmatched, POOL_GLOB_WORDS * 64UL);
    if (!some.first)
        return false;
    char rest[64] = "";
    if (some.others)
        snprintf(rest, sizeof rest, ", nor do %zu other globs", some.others);
    snprintf(text, OUTCOME_SIZE,
             "%s='%.200s' matches no function%s; %s`luge sleds BINARY` lists the names, and a glob "
             "covers a whole name, as in '*parse*'",
             some.option, some.first, rest,
             strcmp(some.option, "patch") ? "" : "FILE is a program or library that gets loaded, ");
    return true;
}

bool outcome_uncalled(const struct pool *pool, const struct options *options,
                      char text[OUTCOME_SIZE])
{
    const struct outcome_section *outcome = &pool->header->outcome;
    uint64_t uncalled = *outcome->matched & ~(outcome->called_triggers | outcome->shared_triggers);
    struct some_globs some = some_globs(options, &uncalled, options->triggers.globs.count);
    if (!some.first)
        return false;
    char rest[64] = "";
    if (some.others)
        snprintf(rest, sizeof rest, ", like those of %zu other trigger%s", some.others,
                 some.others > 1 ? "s" : "");
    snprintf(text, OUTCOME_SIZE,
             "the function of trigger='%.200s' was never called while it was on, or never "
             "returned%s; if the compiler has inlined it, mark it `noinline`",
             some.first, rest);
    return true;
}

bool outcome_triggers(const struct pool *pool, const char *log, char text[OUTCOME_SIZE])
{
    const struct outcome_section *outcome = &pool->header->outcome;
    uint64_t calls = pool->header->slow_calls.count, saved = outcome->slow_files;
    char pattern[PATH_MAX];
    if (!calls || !output_name_with(pattern, log, "slow-N"))
        return false;
    if (outcome->failed_slow_files)
        snprintf(text, OUTCOME_SIZE,
                 "%" PRIu64 " of %" PRIu64 " slow calls are saved as %.200s; %u could not be: %s",
                 saved, calls, pattern, outcome->failed_slow_files,
                 output_trouble(outcome->slow_file_error));
    else if (calls > saved)
        snprintf(text, OUTCOME_SIZE,
                 "%" PRIu64 " slow calls: the %" PRIu64 " slowest are saved as %.300s, and %" PRIu64
                 " are not; `luge why` explains them, and `trigger-files` keeps more",
                 calls, saved, pattern, calls - saved);
    else
        snprintf(text, OUTCOME_SIZE,
                 "%" PRIu64 " slow call%s saved as %.300s; `luge why` explains %s", calls,
                 calls == 1 ? "" : "s", pattern, calls == 1 ? "it" : "them");
    return true;
}

bool outcome_unseen_ends(const struct pool *pool, const struct options *options,
                         char text[OUTCOME_SIZE])
{
    uint64_t unseen = 0;
    for (size_t i = 0; i < TRIGGERS_MAX; i++)
        unseen |= (uint64_t)!!pool->header->outcome.ends_unseen[i] << i;
    struct some_globs some = some_globs(options, &unseen, options->triggers.globs.count);
    if (!some.first)
        return false;
    char rest[48] = "";
    if (some.others)
        snprintf(rest, sizeof rest, " and %zu more", some.others);
    snprintf(text, OUTCOME_SIZE,
             "trigger '%.200s'%s may have missed slow calls: some ended in a tail call to untraced "
             "code, so their time is only a lower bound; trace the target too, or build with "
             "-fno-optimize-sibling-calls",
             some.first, rest);
    return true;
}

const char outcome_no_sleds[] =
    "no sleds were found; build with `luge cc`, or with -fxray-instrument, and "
    "start it with Luge's environment";

const char *outcome_of_nothing(const struct pool *pool, const struct options *options)
{
    bool has_sleds = false, warned = false;
    for (struct block_walk walk = block_walk_start(pool); block_walk_next(&walk);) {
        has_sleds |= walk.block.type == FDR_BLOCK_LOAD;
        warned |= walk.block.type == FDR_BLOCK_WARNING;
    }
    if (warned)
        return "see the message above";
    if (pool->header->chunks.lost_calls)
        return "there was no buffer for any call";
    if (!has_sleds && options->patch.count)
        return "no process loaded a file that `patch` names; a static program cannot be patched";
    if (!has_sleds)
        return outcome_no_sleds;
    if (options->off)
        return "it started with `off`, and no function that ran was switched on; use luge_on() or "
               "`luge on`";
    if (options->min_duration_ns)
        return "no traced call lasted as long as min-duration (in XRay, "
               "func_duration_threshold_us); lower it";
    if (options->only.count || options->skip.count)
        return "no function that `only` and `skip` allow was called; widen them";
    return "no function that was switched on was called; `luge sleds BINARY` lists those with "
           "sleds";
}
