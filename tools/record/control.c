/* luge on, off, snapshot and status. */
#include "fdr/base/output.h"
#include "fdr/pool/blocks.h"
#include "fdr/pool/clock.h"
#include "fdr/pool/files/recover.h"
#include "fdr/pool/walk.h"
#include "fdr/protocol/outcome.h"
#include "tools/base/flags.h"
#include "tools/base/human.h"
#include "tools/base/message.h"
#include "tools/commands.h"
#include "tools/record/closing.h"
#include "tools/record/remote.h"
#include "tools/values/recipes.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define NEEDS_CONTROL \
    "\nPID is any process of a recording that has the option `control`, and stands for them all."

enum { RATE_SPAN_US = 100000 };

static struct words parse(int argc, char **argv, const struct usage *usage,
                          const struct flag *flags, bool more)
{
    struct words operands = {0};
    flags_parse(argc, argv, usage, (const struct flag *const[]){flags, NULL}, &operands);
    if (!operands.count || (operands.count > 1 && !more))
        fail(EXIT_USAGE, "usage: %s", usage->synopsis);
    return operands;
}

static int print(struct text *text)
{
    bool failed = fwrite(text->start, 1, text->size, stdout) != text->size || fflush(stdout);
    text_free(text);
    if (failed)
        fail(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
    return EXIT_SUCCESS;
}

static void say_silent(const struct answers *answers)
{
    if (answers->silent)
        say("%u process%s stopped or did not answer, and will follow when running again",
            answers->silent, answers->silent == 1 ? " is" : "es are");
}

static void say_unmatched(const struct remote *remote, const option_globs *globs)
{
    const _Atomic uint64_t *matched = remote->pool.header->orders.matched;
    for (size_t i = 0; i < MIN(globs->count, POOL_GLOB_WORDS * 64UL); i++) {
        if (matched[i / 64] >> i % 64 & 1)
            continue;
        say("'%s' matches no function of process %d; `luge sleds /proc/%d/exe` lists the names",
            globs->items[i], remote->pid, remote->pid);
        return;
    }
}

static void add_glob(struct order *order, const char *text)
{
    char trouble[OPTIONS_TROUBLE_SIZE];
    if (!options_add_globs(&order->globs, text, trouble))
        fail(EXIT_USAGE, "'%s': %s", text, trouble);
}

/* The functions that get values are switched on too. */
static void add_args(struct order *order, const struct remote *remote, struct words values)
{
    struct options given = {0};
    struct text path = {0};
    for (size_t i = 0; i < values.count; i++)
        if (!options_set(&given, "args", values.items[i]))
            fail(EXIT_USAGE, "%s", given.trouble);
    text_format(&path, "/proc/%d/exe", remote->pid);
    recipes_check(&given.args, text_string(&path), remote->pid);
    order->added_args = remote_add_args(remote, &given.args);
    for (size_t i = 0; i < given.args.count; i++) {
        *strchrnul(given.args.items[i], '@') = '\0';
        add_glob(order, given.args.items[i]);
    }
    options_free(&given);
    text_free(&path);
}

/* Says the warnings that the pool has got since this block. */
static void say_new_warnings(const struct pool *pool, uint64_t last_block)
{
    for (struct block_walk walk = block_walk_start(pool);
         block_walk_next(&walk) && walk.block.offset != last_block;)
        if (walk.block.type == FDR_BLOCK_WARNING)
            say("%.*s", (int)walk.block.size, (const char *)walk.block.payload);
}

static int toggle(int argc, char **argv, const struct usage *usage, bool on)
{
    struct words values = {0};
    const struct flag on_flags[] = {
        {"args", "GLOB[@EXPR,...]", flag_words, &values,
         "Switch these on, and record their values; repeatable"},
        {0},
    };
    struct words operands = parse(argc, argv, usage, on ? on_flags : NULL, true);
    struct order order = {.on = on, .is_for_all = operands.count == 1 && !values.count};
    for (size_t i = 1; i < operands.count; i++) {
        const char *operand = operands.items[i];
        bool is_option = starts_with(operand, "args=");
        if (on && (is_option || (*operand != '@' && strchr(operand, '@'))))
            words_add(&values, operand + (is_option ? strlen("args=") : 0));
        else
            add_glob(&order, operand);
    }
    struct remote remote;
    remote_open(&remote, operands.items[0]);
    if (values.count)
        add_args(&order, &remote, values);
    uint64_t last_block = pool_newest_block(&remote.pool);
    struct answers answers = remote_order(&remote, &order);
    say_silent(&answers);
    if (values.count)
        say_new_warnings(&remote.pool, last_block);
    free(values.items);
    if (answers.processes)
        say_unmatched(&remote, &order.globs);
    options_free_globs(&order.globs);
    if (answers.error == -EPERM)
        say("process %d may not write to its code; its standard error says why", remote.pid);
    else if (answers.error && answers.error != -ENOENT)
        say("process %d failed: %s", remote.pid, strerror(-answers.error));
    if (answers.error || (answers.silent && !answers.processes))
        return EXIT_FAILURE;
    struct text line = {0};
    text_counted(&line, (uint64_t)answers.most_changed, "function");
    text_format(&line, " switched %s", argv[0]);
    if (answers.processes != 1)
        text_format(&line, " in %u processes", answers.processes);
    text_put(&line, "\n");
    return print(&line);
}

int on_command(int argc, char **argv)
{
    static const struct usage usage = {
        "luge on PID [GLOB...] [--args GLOB[@EXPR,...]]",
        "Switches functions on in a running process; with no glob, all that `only` and `skip` "
        "allow.\n@FILE reads a list." NEEDS_CONTROL,
        "  luge on 1234 'handle_*' 'Parser::*'\n"
        "  luge on 1234 --args 'handle_request@request->path,retval'\n",
    };
    return toggle(argc, argv, &usage, true);
}

int off_command(int argc, char **argv)
{
    static const struct usage usage = {
        "luge off PID [GLOB...]",
        "Switches functions off in a running process; with no glob, all.\n@FILE reads a "
        "list." NEEDS_CONTROL,
        "  luge off 1234 'hash_*'\n",
    };
    return toggle(argc, argv, &usage, false);
}

/* Any number of snapshots may be taken, and none takes an earlier one's name. */
static const char *unused_name(pid_t pid)
{
    static char name[64];
    for (unsigned number = 1; number == 1 || !access(name, F_OK); number++)
        snprintf(name, sizeof name, "luge.%d.snapshot-%u.xray", pid, number);
    return name;
}

int snapshot_command(int argc, char **argv)
{
    static const struct usage usage = {
        "luge snapshot PID [-o LOG] [--last TIME]",
        "Saves the ring of a process while it runs on." NEEDS_CONTROL,
        "  luge snapshot 1234 --last 2s -o stall.xray\n",
    };
    uint64_t last_ns = 0;
    const char *path = NULL;
    const struct flag flags[] = {
        {"output o", "LOG", flag_text, &path, "The log; default: luge.PID.snapshot-N.xray"},
        {"last", "TIME", flag_time, &last_ns, "Only this much of the past"},
        {0},
    };
    struct words operands = parse(argc, argv, &usage, flags, false);
    struct remote remote;
    remote_open(&remote, operands.items[0]);
    path = path ? path : unused_name(remote.pid);
    struct fdr_clock clock = pool_clock(&remote.pool);
    uint64_t now = ticks_now(), span = fdr_clock_ticks(&clock, last_ns);
    struct save_request request = {.since = last_ns && span < now ? now - span : 0};
    struct log_totals totals = {0};
    struct output_draft draft;
    int error = output_draft(&draft, path);
    if (!error)
        error = output_publish(
            &draft, pool_save_as_visitor(&remote.pool, draft.fd, request, &totals), false);
    if (error)
        fail(EXIT_FAILURE, "cannot write %s: %s", path, output_trouble(error));
    struct text line = {0};
    text_log_totals(&line, &totals, path);
    if (log_has_records(&totals))
        text_next_command(&line, path);
    else
        text_format(&line, "; nothing was recorded in that time: see `luge status %d`", remote.pid);
    say("%s", text_string(&line));
    text_free(&line);
    return EXIT_SUCCESS;
}

static void text_functions(struct text *text, struct function_report report)
{
    report.names[sizeof report.names - 1] = '\0';
    text_put(text, "\non         ");
    text_human(text, human_count, report.on, 0);
    text_put(text, " of ");
    text_counted(text, report.functions, "function");
    if (report.throttled)
        text_format(text, "; the budget keeps %u off", report.throttled);
    for (size_t at = 0; at < sizeof report.names - 1 && report.names[at];
         at += strlen(report.names + at) + 1) {
        text_put(text, at ? ", " : ": ");
        text_printable(text, bytes_of(report.names + at));
    }
}

static void text_calls(struct text *text, const struct pool *pool)
{
    struct fdr_clock clock = pool_clock(pool);
    struct call_counts before = pool_count_calls(pool);
    uint64_t start = clock_ns(CLOCK_MONOTONIC), earlier = before.kept + before.overwritten;
    usleep(RATE_SPAN_US);
    struct call_counts counts = pool_count_calls(pool);
    uint64_t calls = MAX(counts.kept + counts.overwritten, earlier), now = ticks_now();
    text_put(text, "\nrate       ");
    text_counted(text, 2 * scale(calls - earlier, NS_PER_SECOND, clock_ns(CLOCK_MONOTONIC) - start),
                 "event");
    text_put(text, "/s; ");
    text_counted(text, calls, "call");
    text_put(text, " so far\nring       ");
    text_size(text, pool_ring_size(pool->shape));
    uint64_t since = MAX(pool->header->chunks.overwritten_until, clock.origin.ticks);
    text_put(text, "; covers the last ");
    text_human(text, human_duration,
               clock.ticks_per_second ? fdr_clock_ns(&clock, now - MIN(since, now)) : 0, 0);
    text_put(text, "; ");
    text_counted(text, counts.overwritten, "older call");
    text_put(text, pool->shape.flags & POOL_DRAINED ? " no longer in it" : " overwritten");
    text_put(text, "\nlost       ");
    text_counted(text, pool->header->chunks.lost_calls, "call");
    text_put(text, ", ");
    text_counted(text, pool->header->chunks.lost_events, "event");
}

static void text_triggers(struct text *text, const struct pool *pool)
{
    const struct outcome_section *outcome = &pool->header->outcome;
    text_put(text, "\ntriggered  ");
    text_counted(text, pool->header->slow_calls.count, "slow call");
    if (outcome->slow_files)
        text_format(text, "; %u saved", outcome->slow_files);
    if (outcome->failed_slow_files)
        text_format(text, "; %u could not be saved: %s", outcome->failed_slow_files,
                    output_trouble(outcome->slow_file_error));
    if (memchr((const void *)outcome->ends_unseen, true, sizeof outcome->ends_unseen))
        text_put(text, "; some may be missed: after a tail call to untraced code, a call's time is "
                       "only a lower bound");
}

static void text_notes(struct text *text, const struct remote *remote)
{
    bool (*const notes[])(const struct pool *, const struct options *, char *) = {outcome_unmatched,
                                                                                  outcome_uncalled};
    char words[OUTCOME_SIZE];
    for (size_t i = 0; i < sizeof notes / sizeof *notes; i++) {
        if (notes[i](&remote->pool, &remote->options, words)) {
            text_put(text, "\nnote       ");
            text_printable(text, bytes_of(words));
        }
    }
}

int status_command(int argc, char **argv)
{
    static const struct usage usage = {
        "luge status PID",
        "Shows what a running process traces, how fast, and what it has lost." NEEDS_CONTROL,
        "  luge status 1234\n",
    };
    struct words operands = parse(argc, argv, &usage, NULL, false);
    struct remote remote;
    remote_open(&remote, operands.items[0]);
    struct answers answers = remote_order(&remote, NULL);
    struct text text = {0};
    text_format(&text, "process    %d", remote.pid);
    if (answers.processes + answers.silent != 1)
        text_format(&text, "; the recording has %u processes", answers.processes + answers.silent);
    if (answers.silent)
        text_format(&text, "; %u stopped or not answering", answers.silent);
    text_put(&text, "\noptions    ");
    text_printable(&text, bytes_of(remote.options_text));
    if (answers.has_report)
        text_functions(&text, remote.pool.header->orders.report);
    text_calls(&text, &remote.pool);
    text_triggers(&text, &remote.pool);
    text_notes(&text, &remote);
    text_put(&text, "\n");
    return print(&text);
}
