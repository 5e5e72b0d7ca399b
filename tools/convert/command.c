/* `luge convert` */
#include "tools/base/message.h"
#include "tools/commands.h"
#include "tools/convert/convert.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum format { UNSTATED = -1, CHROME, PERFETTO, YAML, RAW, LUGE, TRACE_EVENT };

/* From about this size viewers fail, or run out of memory. */
enum { VIEWABLE_JSON_SIZE = 256 << 20 };

static const struct usage usage = {
    "luge convert [LOG...] [-o OUT] [OPTIONS]",
    "Turns logs into one trace for ui.perfetto.dev, chrome://tracing or speedscope,\n"
    "or into a smaller log.\n"
    "LOG is luge.xray unless given; - is standard input.",
    "  luge convert luge.xray -o trace.json\n"
    "  luge convert big.xray -f perfetto -o trace.pftrace\n"
    "  luge convert big.xray --from 14:30:05 --to 14:30:06 -o cut.xray\n"
    "  luge convert --under handle_request --min-duration 10us -o slow.json.gz\n",
};

static enum format format_by_name(const char *path)
{
    static const struct {
        const char *ending;
        enum format format;
    } endings[] = {{".pftrace", PERFETTO},
                   {".perfetto-trace", PERFETTO},
                   {".xray", LUGE},
                   {".yaml", YAML},
                   {".yml", YAML}};
    for (size_t i = 0; path && i < sizeof endings / sizeof *endings; i++) {
        for (const char *at = basename(path); (at = strstr(at, endings[i].ending)); at++) {
            const char *rest = at + strlen(endings[i].ending);
            if (!*rest || !strcmp(rest, ".gz"))
                return endings[i].format;
        }
    }
    return CHROME;
}

int convert_command(int argc, char **argv)
{
    struct trace_request request = {0};
    const char *output = NULL;
    int format = UNSTATED;
    bool totals = false;
    struct record_style style = {.by_time = true};
    const struct flag flags[] = {
        {"output o", "OUT", flag_text, &output,
         "Write here, not to standard output; .gz compresses"},
        {"output-format format f", "chrome|perfetto|yaml|raw|luge|trace_event", flag_choice,
         &format, "Default: by OUT's ending (.pftrace, .xray, .yaml), else chrome"},
        {"totals", NULL, flag_switch, &totals,
         "Add a \"Total NAME\" row for each name to the JSON"},
        {"symbolize y", NULL, flag_switch, &style.symbolize, "Give names, not ids, in YAML"},
        {"sort s", NULL, flag_switch, &style.by_time,
         "With =false, YAML and raw go thread by thread"},
        {0},
    };
    trace_request_parse(&request, argc, argv, &usage, flags);
    format = format == UNSTATED      ? (int)format_by_name(output)
             : format == TRACE_EVENT ? CHROME
                                     : format;
    if (totals && format != CHROME)
        fail(EXIT_USAGE, "--totals needs -f chrome; `luge report` has the same figures");
    if ((format == PERFETTO || format == LUGE || format == RAW) && !output && isatty(STDOUT_FILENO))
        fail(EXIT_USAGE, "this format is binary; name a file with -o");
    bool lists_records = format == YAML || format == RAW;
    style.demangle = !request.no_demangle;
    request.clock = lists_records ? TRACE_TICKS : format == LUGE ? TRACE_EXACT : TRACE_TIMELINE;
    request.shows_wall_clock = format == LUGE;
    request.ids_suffice = lists_records && !style.symbolize;

    struct destination *destination = destination_open(output, &request);
    struct trace *trace = trace_open(&request);
    if (!trace)
        return EXIT_FAILURE;
    if (format == CHROME)
        write_chrome(trace, totals, destination);
    else if (format == PERFETTO)
        write_perfetto(trace, destination);
    else if (format == LUGE)
        write_luge_log(trace, destination);
    else if (format == YAML)
        write_yaml(trace, style, destination);
    else
        write_raw(trace, style.by_time, destination);
    uint64_t size = destination_close(destination);
    if (format == CHROME && size > VIEWABLE_JSON_SIZE)
        say("the JSON has %" PRIu64
            " MiB, too large for most viewers; use -f perfetto, or cut it with "
            "--min-duration, --from and --to",
            size >> 20);
    trace_close(trace);
    return EXIT_SUCCESS;
}
