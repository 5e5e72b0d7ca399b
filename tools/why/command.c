/* luge why */
#include "fdr/base/output.h"
#include "fdr/protocol/options.h"
#include "tools/base/array.h"
#include "tools/base/message.h"
#include "tools/commands.h"
#include "tools/why/why.h"

#include <glob.h>
#include <inttypes.h>
#include <stdlib.h>

enum { DEFAULT_TOP = 10, FUNCTIONS_NAMED = 3 };

static const struct usage usage = {
    "luge why [LOG...] [OPTIONS]",
    "Explains slow calls: those that triggers saved, or the slowest of the functions of --only.\n"
    "Without a LOG it reads luge.slow-*.xray, or else luge.xray.",
    "  luge why server.slow-*.xray\n"
    "  luge why luge.xray --only handle_request\n"
    "  luge why luge.xray --only handle_request --explain 3\n",
};

static void prefer_triggers_files(struct trace_request *request, glob_t *found)
{
    char pattern[PATH_MAX];
    output_name_with(pattern, DEFAULT_OUTPUT, "slow-*");
    if (glob(pattern, 0, NULL, found))
        return;
    request->logs.count = 0;
    for (size_t i = 0; i < found->gl_pathc; i++)
        words_add(&request->logs, found->gl_pathv[i]);
}

/* Without the log's name and the count that follows it. */
static uint64_t kind_of_warning(const struct trace *trace, const char *warning)
{
    for (uint32_t i = 0; i < trace->log_count; i++) {
        size_t size = strlen(trace_log_path(trace, i));
        if (!strncmp(warning, trace_log_path(trace, i), size) && warning[size] == ':') {
            warning += size;
            break;
        }
    }
    warning += strspn(warning, ": 0123456789");
    return table_hash(warning, strlen(warning));
}

/* The files of one recording have the same warnings, which would push the answer off the screen. */
static void say_warnings(const struct trace *trace)
{
    struct table counts = {0};
    for (size_t i = 0; i < trace->warning_count; i++) {
        uint64_t kind = kind_of_warning(trace, trace->warnings[i]);
        table_set(&counts, kind, table_get(&counts, kind) + 1);
    }
    struct table said = {0};
    for (size_t i = 0; i < trace->warning_count; i++) {
        uint64_t kind = kind_of_warning(trace, trace->warnings[i]);
        uint32_t others = table_get(&counts, kind) - 1;
        if (!others)
            say("%s", trace->warnings[i]);
        else if (!table_get(&said, kind))
            say("%s (and %" PRIu32 " more like it)", trace->warnings[i], others);
        table_set(&said, kind, 1);
    }
    table_free(&said);
    table_free(&counts);
}

static void text_guess(struct text *text, const struct why *why)
{
    size_t named = 0;
    text_put(text, "With no trigger, it is a guess that the calls of ");
    for (uint32_t i = 0; i < why->trace->function_count && named <= FUNCTIONS_NAMED; i++)
        if (why->wanted[i] && ++named)
            text_format(text, "%s%.100s", named > 1 ? ", " : "",
                        named <= FUNCTIONS_NAMED ? function_word(why, i) : "...");
    text_put(text, " matter. --only GLOB chooses others.");
}

static void say_what_was_chosen(const struct why *why, bool has_only)
{
    const struct trace *trace = why->trace;
    if (!why->count && why->guesses)
        say("no function here looks like a request that is made again and again; name one with "
            "--only GLOB");
    else if (!why->count)
        say("there is no such call to explain");
    if (!has_only && trace->trigger_count && trace->trigger_count < trace->log_count)
        say("logs that no trigger saved are passed over: %zu; --only GLOB reads all",
            trace->log_count - trace->trigger_count);
}

static void write_text(struct destination *destination, struct why *why,
                       const struct trace_request *request, struct text *guess)
{
    const struct trace *trace = why->trace;
    why->width = request->full_names || request->no_demangle ? 0 : destination_width(destination);
    if (why->width)
        why->names = fit_function_names(trace->functions, trace->function_count, NULL);
    struct text out = {0};
    text_list(&out, why);
    if (guess->size) {
        text_put(&out, "\n");
        end_line(&out, guess);
    }
    text_put(&out, "\n");
    text_detail(&out, why, why->explained);
    if (why->count > 1)
        text_put(&out, "\n--explain N gives this for another line.\n");
    destination_write(destination, &out);
    text_free(&out);
    fitted_names_free(why->names);
}

static void why_free(struct why *why)
{
    for (struct incident *incident = why->incidents; incident < why->incidents + why->count;
         incident++) {
        parts_free(&incident->parts);
        free(incident->callers);
        free(incident->path.steps);
        neighbour_free(&incident->holder);
        for (size_t i = 0; i < incident->neighbour_count; i++)
            neighbour_free(&incident->neighbours[i]);
        free(incident->neighbours);
    }
    for (size_t i = 0; why->tallies && i < why->trace->function_count; i++)
        free(why->tallies[i].slowest);
    free(why->tallies);
    statistics_free(&why->statistics);
    free(why->incidents);
    free(why->wanted);
    trace_close(why->trace);
}

int why_command(int argc, char **argv)
{
    struct trace_request request = {.shows_wall_clock = true, .quiet = true};
    struct why why = {0};
    struct words only = {0};
    const char *output = NULL;
    uint64_t explain = 1;
    int format = SHEET_TEXT;
    const struct flag flags[] = {
        {"output o", "FILE", flag_text, &output, "Write here; default: standard output"},
        {"format f", SHEET_FORMATS, flag_choice, &format, "Default: text"},
        {"only", "GLOB", flag_words, &only,
         "Explain the slowest calls of these functions; repeatable"},
        {"top", "N", flag_positive, &why.top,
         "At most N calls; default: 10, or all that were saved"},
        {"explain", "N", flag_positive, &explain,
         "Compare the call in line N with the usual; default: 1"},
        {0},
    };
    trace_request_parse(&request, argc, argv, &usage, flags);
    glob_t found = {0};
    if (request.names_no_log && !only.count)
        prefer_triggers_files(&request, &found);
    if (!(why.trace = trace_open(&request)) ||
        (only.count && !(why.wanted = trace_match(why.trace, only, "only"))))
        exit(EXIT_FAILURE);
    say_warnings(why.trace);
    if (!why.top)
        why.top = why.trace->trigger_count && !only.count ? why.trace->trigger_count : DEFAULT_TOP;

    choose_incidents(&why);
    size_t chosen = why.count;
    collect_parts(&why);
    if (why.count < chosen)
        say("saved calls that a cut or the ring has left nothing of: %zu", chosen - why.count);
    judge_incidents(&why);
    say_what_was_chosen(&why, only.count);
    if (explain > 1 && explain > why.count)
        fail(EXIT_USAGE, "--explain %" PRIu64 ": the list has only %zu", explain, why.count);
    why.explained = why.count ? &why.incidents[explain - 1] : NULL;
    watch_other_threads(&why);

    struct sheet sheet = {.format = format, .destination = destination_open(output, &request)};
    struct text guess = {0};
    if (why.guesses && why.count)
        text_guess(&guess, &why);
    if (guess.size && format != SHEET_TEXT)
        say("%s", text_string(&guess));
    if (format != SHEET_TEXT)
        write_rows(&sheet, &why);
    else if (why.count)
        write_text(sheet.destination, &why, &request, &guess);
    destination_close(sheet.destination);
    text_free(&guess);
    why_free(&why);
    globfree(&found);
    free(request.logs.items);
    free(only.items);
    return EXIT_SUCCESS;
}
