/* luge record: makes a pool, runs a command that records into it, and writes the log. */
#include "fdr/base/output.h"
#include "fdr/pool/chunks.h"
#include "fdr/pool/log/drain.h"
#include "tools/base/flags.h"
#include "tools/base/message.h"
#include "tools/commands.h"
#include "tools/record/child.h"
#include "tools/record/closing.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define ROUND_NS (50 * NS_PER_MS)

static const struct usage usage = {
    "luge record [OPTIONS] -- COMMAND...",
    "Runs a command, records the calls of all its processes into one log, and exits as it did.",
    "  luge record -- ./app input.txt\n"
    "  luge record --ring 64M --budget 5 --trigger 'handle_request>5ms' -- ./server\n",
};

static struct options options;

static const char *set_option(const struct flag *flag, const char *text)
{
    if (!options_set(&options, flag->target, text))
        fail(EXIT_USAGE, "%s", options.trouble);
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
    if (!options_parse(&options, getenv("LUGE_OPTIONS")))
        fail(EXIT_USAGE, "LUGE_OPTIONS: %s", options.trouble);
    char **command =
        flags_parse_to_command(argc, argv, &usage, (const struct flag *const[]){flags, NULL});
    if (!*command)
        fail(EXIT_USAGE, "name the command to run, as in: luge record -- ./app");
    return command;
}

struct recorder {
    struct pool pool;
    struct drain drain;
    _Atomic bool ending;
};

static void open_pool(struct pool *pool, char *address)
{
    /* Triggers and snapshots look back, so then drained chunks stay as history. */
    bool looks_back = options.control || options.triggers.globs.count;
    uint64_t history = options.ring ? options.ring : looks_back ? DEFAULT_RING : 0;
    int error =
        pool_create_shared(pool, pool_shape_for(history, options.ring ? 0 : POOL_DRAINED), address);
    if (error)
        fail(EXIT_FAILURE, "cannot get shared memory for the buffers: %s", output_trouble(error));
    pthread_mutexattr_t robust;
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setpshared(&robust, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&pool->header->recorder_alive, &robust);
    pthread_mutex_lock(&pool->header->recorder_alive);
    pool->header->recorder_pid_space = pool_pid_space();

    char *text = options_text(&options);
    struct fdr_options_block block = {options.min_duration_ns};
    if (!text || !pool_add_text_block(pool, FDR_BLOCK_OPTIONS, &block, sizeof block, text))
        fail(EXIT_FAILURE, "out of memory");
    free(text);
}

static void *keep_pool(void *pointer)
{
    struct recorder *recorder = pointer;
    for (uint64_t searched = 0; !recorder->ending;) {
        uint64_t now = clock_ns(CLOCK_MONOTONIC);
        const struct pool_header *header = recorder->pool.header;
        if (now - searched >= ROUND_NS ||
            header->live_chunks > recorder->pool.shape.chunk_count / 2) {
            pool_seal_orphans(&recorder->pool, 0);
            searched = now;
        }
        if (options.ring || !drain_round(&recorder->drain))
            drain_wait(&recorder->pool, ROUND_NS, &recorder->ending);
    }
    return NULL;
}

static int finish_log(struct recorder *recorder, int fd, struct run_outcome *run)
{
    if (options.ring) {
        recorder->pool.header->closed = true;
        struct save_request request = {
            .end_ticks = ticks_now(), .way = SNAPSHOT_STILL, .spare_disk = true};
        return pool_save(&recorder->pool, fd, &request, &run->totals);
    }
    int error = drain_finish(&recorder->drain, ticks_now());
    run->totals = recorder->drain.totals;
    run->stopped_by = recorder->drain.stopped_by;
    return error;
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
    static struct recorder recorder;
    char **command = parse(argc, argv), address[POOL_ADDRESS_SIZE], absolute[PATH_MAX];
    struct run_outcome run = {.pool = &recorder.pool, .options = &options};
    run.path = strdupa(options.output ? options.output : DEFAULT_OUTPUT);
    child_check(command[0]);
    child_prepare();
    /* The processes save slow calls beside the log, from whatever folder they are in. */
    int fd = output_absolute(absolute, run.path) && options_set(&options, "output", absolute)
                 ? 0
                 : -ENAMETOOLONG;
    open_pool(&recorder.pool, address);
    if (fd || (fd = output_create(run.path)) < 0)
        fail(EXIT_FAILURE, "cannot write %s: %s", run.path, output_trouble(fd));
    drain_start(&recorder.drain, &recorder.pool, fd);

    child_start(command, address);
    pthread_t keeper;
    int no_thread = pthread_create(&keeper, NULL, keep_pool, &recorder);
    if (no_thread)
        say("calls will be lost once the buffers are full: cannot start a thread: %s",
            strerror(no_thread));
    int status = child_wait(address);
    recorder.ending = true;
    pool_wake_recorder(&recorder.pool);
    if (!no_thread)
        pthread_join(keeper, NULL);

    int error = finish_log(&recorder, fd, &run);
    run.cpu_ns = children_cpu_ns();
    struct stat file;
    if (!error && !fstat(fd, &file) && !file.st_nlink)
        say("%s was deleted while the command ran; give `-o` a place that it leaves alone",
            run.path);
    else if (error || (error = close(fd) ? -errno : 0))
        say("cannot write %s: %s", run.path, output_trouble(error));
    else
        say_run_outcome(&run);
    child_imitate(status);
}
