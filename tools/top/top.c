/* luge top: a recording that keeps statistics and no log. */
#include "tools/attach/attachment.h"
#include "tools/base/message.h"
#include "tools/commands.h"
#include "tools/record/child.h"
#include "tools/record/launch.h"
#include "tools/record/recording.h"
#include "tools/report/report.h"
#include "tools/top/held_output.h"
#include "tools/top/live.h"
#include "tools/top/screen.h"
#include "tools/top/watch.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEFAULT_BUDGET "2"
#define DEFAULT_HISTORY (16ULL << 20)

enum { FORMAT_UNSTATED = -1, ROWS_AFTER_SCREEN = 15 };

static const struct usage usage = {
    "luge top PID [OPTIONS] [--for TIME]\n"
    "       luge top [OPTIONS] -- COMMAND...",
    "Shows each function's calls and latencies every second, until q or Ctrl-C.\n"
    "With --format, or without a terminal, it prints only one table at its end.",
    "  luge top 4242\n"
    "  luge top 4242 --only 'handle_*' --for 10s --format json\n"
    "  luge top --budget 0 -- ./app input.txt\n",
};

static uint64_t duration_ns = UINT64_MAX;
static bool takes_workers, has_screen;
static int format = FORMAT_UNSTATED;
static struct summary summary = {.order = TOTAL};
static struct view view;

static const char *flag_budget(const struct flag *flag, const char *text)
{
    (void)flag;
    recording.options.budget_ppm = 0;
    bool is_valid = !strcmp(text, "0") || options_set(&recording.options, "budget", text);
    return is_valid ? NULL : "a percentage, such as 5; or 0 for no budget";
}

static const struct flag flags[] = {
    {"for", "TIME", flag_time, &duration_ns, "End after TIME, such as 10s"},
    WORKERS_FLAG(&takes_workers),
    {"format f", SHEET_FORMATS, flag_choice, &format, "Print a table at the end, and no screen"},
    {"sort s", MEASURE_ORDERS, flag_choice, &summary.order, "Default: total"},
    {"top", "N", flag_positive, &summary.top, "Print only the first N rows of that table"},
    {"budget", "PERCENT", flag_budget, NULL,
     "Hold the slowdown near PERCENT; default: " DEFAULT_BUDGET "; 0 for no budget"},
    {"ring", "SIZE", recording_set_option, "ring", "What the key w can save; default: 16M"},
    {"output o", "FILE", recording_set_option, "output",
     "Name saved rings and slow calls after FILE; default: " DEFAULT_OUTPUT},
    {0},
};

/* Returns the command, or NULL with `pid` set. */
static char **parse(int argc, char **argv, pid_t *pid)
{
    const struct flag *const tables[] = {flags, recording_flags, NULL};
    struct words operands = {0};
    char **command = NULL;
    bool has_command = false;
    for (int i = 1; i < argc; i++)
        has_command |= !strcmp(argv[i], "--");
    options_set(&recording.options, "budget", DEFAULT_BUDGET);
    recording_read_environment();
    if (has_command)
        command = flags_parse_to_command(argc, argv, &usage, tables);
    else
        flags_parse(argc, argv, &usage, tables, &operands);
    if (command ? !*command : !(*pid = attachment_pid_of(operands)))
        fail(EXIT_USAGE, "name a pid or a command, as in: luge top 4242, or: luge top -- ./app");
    if (command && takes_workers)
        fail(EXIT_USAGE, "--workers goes with a pid; all of a command's processes are taken");
    return command;
}

static void open_recording(const char *title)
{
    view = (struct view){
        .title = title, .budget_ppm = recording.options.budget_ppm, .order = summary.order};
    recording_open_without_log(recording.options.ring ? recording.options.ring : DEFAULT_HISTORY);
    live_start(&recording, title);
}

static void print_table(void)
{
    const struct trace *trace = live.trace;
    struct comparison comparison = {
        trace, .functions = trace->functions, .function_count = trace->function_count,
        .ours.given = live.overall.measures, .count = trace->function_count};
    struct sheet sheet = {.format = format == FORMAT_UNSTATED ? SHEET_TEXT : format,
                          .destination = destination_of_fd(STDOUT_FILENO)};
    if (sheet.format == SHEET_TEXT)
        sheet.width = destination_width(sheet.destination);
    summary.comparison = &comparison;
    summary.order = view.order;
    if (has_screen && !summary.top)
        summary.top = ROWS_AFTER_SCREEN;
    report_summary(&sheet, &summary);
    destination_close(sheet.destination);
}

static void finish(struct run_outcome *run, uint64_t end_ticks)
{
    recording_stop(run);
    live_end(end_ticks);
    for (size_t i = 0; i < live.trace->warning_count; i++)
        say("%s", live.trace->warnings[i]);
    say_run_notes(run);
    run->path = NULL;
    if (!live.trace->function_count)
        say_nothing_was_recorded(run);
    print_table();
}

static int watch_process(pid_t pid)
{
    struct text title = {0};
    text_format(&title, "process %d", pid);
    attachment_prepare(pid);
    open_recording(text_string(&title));
    attachment_start(pid, takes_workers);
    if (!has_screen)
        say("watching process %d%s", pid, duration_ns == UINT64_MAX ? "; Ctrl-C ends it" : "");
    watch_start(has_screen ? &view : NULL, UINT64_MAX);
    attachment_wait(duration_ns);
    uint64_t end_ticks = recorder_now(&recording);
    watch_stop();
    bool is_as_it_was = attachment_end();
    finish(&(struct run_outcome){0}, end_ticks);
    return is_as_it_was ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* The command must not take the screen's keys, nor write into the screen or into JSON or CSV. */
static void choose_streams(int streams[3])
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        streams[fd] = !has_screen || !isatty(fd) ? -1
                      : fd == STDIN_FILENO       ? open("/dev/null", O_RDONLY | O_CLOEXEC)
                                                 : held_output_file();
    if (format == SHEET_CSV || format == SHEET_JSON)
        streams[STDOUT_FILENO] = STDERR_FILENO;
}

static int watch_command(char **command)
{
    struct run_outcome run = {.program = launch_prepare(command)};
    int streams[3];
    choose_streams(streams);
    open_recording(basename(*command));
    launch_start(command, streams);
    watch_start(has_screen ? &view : NULL, duration_ns);
    int status = child_wait();
    if (!watch_has_asked_to_end())
        launch_wait_for_daemons();
    uint64_t end_ticks = recorder_now(&recording);
    watch_stop();
    finish(&run, end_ticks);
    if (watch_has_asked_to_end() && WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM)
        return EXIT_SUCCESS;
    child_imitate(status);
}

int top_command(int argc, char **argv)
{
    pid_t pid = 0;
    char **command = parse(argc, argv, &pid);
    has_screen = format == FORMAT_UNSTATED && screen_is_possible();
    return command ? watch_command(command) : watch_process(pid);
}
