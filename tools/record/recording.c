#include "tools/record/recording.h"

#include "tools/base/message.h"
#include "tools/recorder/door.h"
#include "tools/recorder/life.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct recorder recording;

const char *recording_set_option(const struct flag *flag, const char *text)
{
    if (!options_set(&recording.options, flag->target, text))
        fail(EXIT_USAGE, "%s", recording.options.trouble);
    return NULL;
}

const struct flag recording_flags[] = {
    {"output o", "FILE", recording_set_option, "output", "The log; default: " DEFAULT_OUTPUT},
#define OPTION_FLAG(field, name, kind, value, meaning) \
    {name, value, recording_set_option, name, meaning},
    OPTIONS(OPTION_FLAG){0},
};

void recording_read_environment(void)
{
    if (!options_parse(&recording.options, getenv("LUGE_OPTIONS")))
        fail(EXIT_USAGE, "LUGE_OPTIONS: %s", recording.options.trouble);
}

static const char *output_path(void)
{
    return recording.options.output ? recording.options.output : DEFAULT_OUTPUT;
}

static const char *open_trouble(int error)
{
    return error == -EPIPE ? "the recorder needs /proc; mount it" : output_trouble(error);
}

void recording_open(void)
{
    const char *path = output_path();
    const struct options *options = &recording.options;
    /* Triggers and snapshots look back, so then drained chunks stay as history. */
    bool looks_back = options->control || options->triggers.globs.count;
    uint64_t history = options->ring || looks_back ? options_ring_or_default(options) : 0;
    int error = recorder_open(
        &recording,
        (struct store_request){.output = path,
                               .shape = pool_shape_for(history, options->ring ? 0 : POOL_DRAINED),
                               .may_use_memory = true});
    if (error)
        fail(EXIT_FAILURE, "cannot write %s: %s", path, open_trouble(error));
    if (recording.store.ring_error)
        say("%s cannot hold the ring, which stays in memory until the end: %s", path,
            output_trouble(recording.store.ring_error));
}

void recording_open_without_log(uint64_t history)
{
    int error = recorder_open(
        &recording, (struct store_request){.shape = pool_shape_for(history, POOL_DRAINED)});
    if (!error && !output_absolute(recording.store.path, output_path()))
        error = -ENAMETOOLONG;
    if (error)
        fail(EXIT_FAILURE, "cannot start recording: %s", open_trouble(error));
}

/* Returns with the recorder's lock. */
static void close_to_processes(struct run_outcome *run)
{
    run->pool = &recording.pool;
    run->options = &recording.options;
    run->path = output_path();
    pthread_mutex_lock(&recording.lock);
    recorder_close(&recording);
    door_remove();
}

void recording_stop(struct run_outcome *run)
{
    close_to_processes(run);
    recorder_stop(&recording);
}

void recording_finish(struct run_outcome *run, uint64_t end_ticks, bool died)
{
    struct save_request request = {
        .end_ticks = end_ticks, .is_still = true, .spares_disk = true, .died = died};
    struct stat file;
    close_to_processes(run);
    int error = recorder_save(&recording, request);
    store_end(&recording.store, error);
    run->totals = recording.pool.header->outcome.totals;
    run->stopped_by = recording.drain.stopped_by;
    run->was_truncated = recording.drain.was_truncated;
    if (!error && !fstat(recording.store.output_fd, &file) && !file.st_nlink)
        say("%s was deleted while the command ran; give `-o` a place that it leaves alone",
            run->path);
    else if (error || (error = close(recording.store.output_fd) ? -errno : 0))
        say("cannot write %s: %s%s", run->path, output_trouble(error),
            recording.store.has_ring_file ? ". It holds the ring, which luge commands read" : "");
    else
        say_run_outcome(run);
}
