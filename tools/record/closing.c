#include "tools/record/closing.h"

#include "fdr/base/output.h"
#include "fdr/pool/blocks.h"
#include "fdr/pool/clock.h"
#include "fdr/protocol/outcome.h"
#include "tools/base/human.h"
#include "tools/base/message.h"
#include "tools/record/unreached.h"

#include <sys/param.h>

#define SHELL_PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:@%,"
#define HEAVY_LEAST_NS (20 * NS_PER_MS)

enum { WARNINGS_SHOWN = 10, HEAVY_SHARE = 4 };

void text_counted(struct text *text, uint64_t count, const char *noun)
{
    text_human(text, human_count, count, 0);
    text_format(text, " %s%s", noun, count == 1 ? "" : "s");
}

void text_size(struct text *text, uint64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes / 1024;
    size_t unit = 0;
    for (; amount >= 1000 && unit + 1 < sizeof units / sizeof *units; unit++)
        amount /= 1024;
    text_format(text, "%.1f %s", amount, units[unit]);
}

static void text_loss(struct text *text, uint64_t count, const char *noun, const char *fate)
{
    if (!count)
        return;
    text_put(text, "; ");
    text_counted(text, count, noun);
    text_format(text, " %s", fate);
}

void text_log_totals(struct text *text, const struct log_totals *totals, const char *path)
{
    text_counted(text, totals->calls, "call");
    if (totals->threads || !log_has_records(totals)) {
        text_put(text, " on ");
        text_counted(text, totals->threads, "thread");
    }
    if (totals->fibers) {
        text_put(text, totals->threads ? " and " : " on ");
        text_counted(text, totals->fibers, "fiber");
    }
    text_put(text, ", ");
    text_size(text, totals->bytes);
    text_format(text, " in %s", path);
    text_loss(text, totals->summary.overwritten_calls, "older call", "overwritten");
    text_loss(text, totals->summary.lost_calls, "call", "lost");
    text_loss(text, totals->summary.lost_events, "event", "lost");
    text_loss(text, totals->summary.unwritten_calls, "call", "not written");
}

static void text_shell_word(struct text *text, const char *prefix, const char *word)
{
    const char *quote = word[strspn(word, SHELL_PLAIN)] ? "'" : "";
    text_format(text, "%s%s", quote, prefix);
    for (; *word; word++)
        text_format(text, *word == '\'' ? "'\\'%c" : "%c", *word);
    text_put(text, quote);
}

void text_next_command(struct text *text, const char *path)
{
    text_put(text, "; next: luge convert ");
    text_shell_word(text, *path == '-' ? "./" : "", path);
    text_put(text, " -o trace.json");
}

/* With a glob for the triggers' files. */
static void text_why_command(struct text *text, const char *path)
{
    char pattern[PATH_MAX];
    if (!output_name_with(pattern, path, "slow-*"))
        return;
    char *star = strrchr(pattern, '*');
    *star = '\0';
    text_put(text, "; next: luge why ");
    text_shell_word(text, *path == '-' ? "./" : "", pattern);
    text_put(text, "*");
    text_shell_word(text, "", star + 1);
}

void say_nothing_was_recorded(const struct run_outcome *run)
{
    const char *cause = run->program ? unreached_cause(run->program) : NULL;
    if (!cause)
        cause = outcome_of_nothing(run->pool, run->options);
    struct text line = {0}, name = {0};
    text_format(&line, "nothing was recorded%s%s: %s", run->path ? " in " : "",
                run->path ? run->path : "", cause);
    if (cause == outcome_no_sleds && run->program) {
        /* These two have a meaning in the option's value. */
        for (const char *at = basename(run->program); *at; at++)
            text_add(&name, *at == ':' || *at == '@' ? "?" : at, 1);
        text_put(&line, ". To trace it as it is, add --patch ");
        text_shell_word(&line, "", text_string(&name));
    }
    say("%s", text_string(&line));
    text_free(&line);
    text_free(&name);
}

/* A pool with thousands of blocks may hold the same warning from each process. */
static bool is_among(struct block_view block, const struct block_view *others, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (others[i].size == block.size && !memcmp(others[i].payload, block.payload, block.size))
            return true;
    return false;
}

static void say_warnings(const struct pool *pool)
{
    struct block_view shown[WARNINGS_SHOWN];
    size_t count = 0;
    for (struct block_walk walk = block_walk_start(pool);
         count < WARNINGS_SHOWN && block_walk_next(&walk);)
        if (walk.block.type == FDR_BLOCK_WARNING && !is_among(walk.block, shown, count))
            shown[count++] = walk.block;
    while (count--)
        say("%.*s", (int)MIN(shown[count].size, PATH_MAX), (const char *)shown[count].payload);
}

static void text_slowdown(struct text *text, const struct run_outcome *run)
{
    struct fdr_clock clock = pool_clock(run->pool);
    if (run->options->budget_ppm || !clock.ticks_per_second)
        return;
    const struct fdr_summary_block *summary = &run->totals.summary;
    uint64_t calls = run->totals.calls + summary->overwritten_calls + summary->unwritten_calls;
    bool is_fast = run->options->fast;
    uint64_t event_ps = fdr_event_cost_ps(&clock);
    if (is_fast)
        event_ps = fdr_untimed_cost_ps(event_ps);
    uint64_t cost_ns = MIN(scale(2 * calls, event_ps, 1000), run->cpu_ns);
    if (cost_ns >= HEAVY_LEAST_NS && cost_ns >= run->cpu_ns / HEAVY_SHARE)
        text_format(text,
                    "; heavy slowdown: tracing took about %d%% of its CPU time, try %s--budget 5",
                    (int)MIN(cost_ns * 100 / run->cpu_ns, 99), is_fast ? "" : "--fast or ");
}

void say_run_notes(const struct run_outcome *run)
{
    char words[OUTCOME_SIZE];
    if (pool_clock(run->pool).ticks_per_second && outcome_unmatched(run->pool, run->options, words))
        say("%s", words);
    if (outcome_uncalled(run->pool, run->options, words))
        say("%s", words);
    if (outcome_triggers(run->pool, run->path, words))
        say("%s", words);
    if (outcome_unseen_ends(run->pool, run->options, words))
        say("%s", words);
}

void say_run_outcome(const struct run_outcome *run)
{
    struct text line = {0};
    say_warnings(run->pool);
    say_run_notes(run);
    if (run->stopped_by)
        say("%s has the first calls and the last, and lacks those between: %s", run->path,
            output_trouble(run->stopped_by));
    if (run->was_truncated)
        say("%s was truncated while the command ran, and began anew", run->path);
    if (!log_has_records(&run->totals) && !run->stopped_by) {
        say_nothing_was_recorded(run);
        return;
    }
    text_log_totals(&line, &run->totals, run->path);
    text_slowdown(&line, run);
    (run->pool->header->outcome.slow_files ? text_why_command : text_next_command)(&line,
                                                                                   run->path);
    say("%s", text_string(&line));
    text_free(&line);
}
