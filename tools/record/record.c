/* luge record: makes a pool, runs a command that records into it, and writes the log. */
#include "fdr/protocol/pool_run.h"
#include "tools/base/flags.h"
#include "tools/base/message.h"
#include "tools/base/text.h"
#include "tools/commands.h"
#include "tools/record/child.h"
#include "tools/record/closing.h"
#include "tools/record/preload.h"
#include "tools/recorder/door.h"
#include "tools/recorder/life.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct usage usage = {
    "luge record [OPTIONS] -- COMMAND...",
    "Runs a command, records the calls of all its processes into one log, and exits as it did.",
    "  luge record -- ./app input.txt\n"
    "  luge record --ring 64M --budget 5 --trigger 'handle_request>5ms' -- ./server\n",
};

static struct recorder recorder;

static const char *set_option(const struct flag *flag, const char *text)
{
    if (!options_set(&recorder.options, flag->target, text))
        fail(EXIT_USAGE, "%s", recorder.options.trouble);
    return NULL;
}

static const struct flag flags[] = {
    {"output o", "FILE", set_option, "output", "The log; default: " DEFAULT_OUTPUT},
#define OPTION_FLAG(field, name, kind, value, meaning) {name, value, set_option, name, meaning},
    OPTIONS(OPTION_FLAG){0},
};

/* Returns the command to run. */
static char **parse(int argc, char **argv)
{
    if (!options_parse(&recorder.options, getenv("LUGE_OPTIONS")))
        fail(EXIT_USAGE, "LUGE_OPTIONS: %s", recorder.options.trouble);
    char **command =
        flags_parse_to_command(argc, argv, &usage, (const struct flag *const[]){flags, NULL});
    if (!*command)
        fail(EXIT_USAGE, "name the command to run, as in: luge record -- ./app");
    return command;
}

static void open_recorder(const char *path)
{
    const struct options *options = &recorder.options;
    /* Triggers and snapshots look back, so then drained chunks stay as history. */
    bool looks_back = options->control || options->triggers.globs.count;
    uint64_t history = options->ring || looks_back ? options_ring_or_default(options) : 0;
    int error = recorder_open(
        &recorder,
        (struct store_request){.output = path,
                               .shape = pool_shape_for(history, options->ring ? 0 : POOL_DRAINED),
                               .may_use_memory = true});
    if (error)
        fail(EXIT_FAILURE, "cannot write %s: %s", path,
             error == -EPIPE ? "the recorder needs /proc; mount it" : output_trouble(error));
    if (recorder.store.ring_error)
        say("%s cannot hold the ring, which stays in memory until the end: %s", path,
            output_trouble(recorder.store.ring_error));
}

static void add_command(char *const *command)
{
    struct text words = {0};
    for (; *command; command++)
        text_add(&words, *command, strlen(*command) + 1);
    pool_add_run(&recorder.pool, words.start, words.size);
    text_free(&words);
}

static bool has_traced_processes(void)
{
    return recorder_has_users(&recorder);
}

static void finish_log(struct run_outcome *run, bool died)
{
    struct save_request request = {
        .end_ticks = recorder_now(&recorder), .is_still = true, .spares_disk = true, .died = died};
    struct stat file;
    pthread_mutex_lock(&recorder.lock);
    recorder_close(&recorder);
    door_remove();
    int error = recorder_save(&recorder, request);
    store_end(&recorder.store, error);
    run->totals = recorder.pool.header->outcome.totals;
    run->stopped_by = recorder.drain.stopped_by;
    run->was_truncated = recorder.drain.was_truncated;
    if (!error && !fstat(recorder.store.output_fd, &file) && !file.st_nlink)
        say("%s was deleted while the command ran; give `-o` a place that it leaves alone",
            run->path);
    else if (error || (error = close(recorder.store.output_fd) ? -errno : 0))
        say("cannot write %s: %s%s", run->path, output_trouble(error),
            recorder.store.has_ring_file ? ". It holds the ring, which luge commands read" : "");
    else
        say_run_outcome(run);
}

static uint64_t children_cpu_ns(void)
{
    struct rusage used;
    getrusage(RUSAGE_CHILDREN, &used);
    return (uint64_t)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) * NS_PER_SECOND +
           (uint64_t)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) * 1000;
}

int record_command(int argc, char **argv)
{
    char **command = parse(argc, argv), address[DOOR_ADDRESS_SIZE];
    struct run_outcome run = {.pool = &recorder.pool, .options = &recorder.options};
    run.path = recorder.options.output ? recorder.options.output : DEFAULT_OUTPUT;
    run.program = child_check(command[0]);
    child_prepare();
    preload_set_environment();
    int error = door_open_with_key(address);
    if (error)
        fail(EXIT_FAILURE, "cannot listen on a Unix socket: %s", strerror(-error));
    atexit(door_remove);
    setenv(POOL_VARIABLE, address, true);
    open_recorder(run.path);
    add_command(command);

    child_start(command);
    door_start(&recorder);
    recorder_start(&recorder);
    int status = child_wait();
    close(recorder.store.presence_fd);
    child_wait_for_daemons(has_traced_processes);
    run.cpu_ns = children_cpu_ns();
    finish_log(&run, WIFSIGNALED(status));
    child_imitate(status);
}
