/* luge record: makes a pool, runs a command that records into it, and writes the log. */
#include "fdr/protocol/pool_run.h"
#include "tools/base/flags.h"
#include "tools/base/message.h"
#include "tools/base/text.h"
#include "tools/commands.h"
#include "tools/record/child.h"
#include "tools/record/closing.h"
#include "tools/record/preload.h"
#include "tools/record/recording.h"
#include "tools/recorder/door.h"
#include "tools/recorder/life.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct usage usage = {
    "luge record [OPTIONS] -- COMMAND...",
    "Runs a command, records the calls of all its processes into one log, and exits as it did.",
    "  luge record -- ./app input.txt\n"
    "  luge record --ring 64M --budget 5 --trigger 'handle_request>5ms' -- ./server\n",
};

/* Returns the command to run. */
static char **parse(int argc, char **argv)
{
    recording_read_environment();
    char **command = flags_parse_to_command(argc, argv, &usage,
                                            (const struct flag *const[]){recording_flags, NULL});
    if (!*command)
        fail(EXIT_USAGE, "name the command to run, as in: luge record -- ./app");
    return command;
}

static void add_command(char *const *command)
{
    struct text words = {0};
    for (; *command; command++)
        text_add(&words, *command, strlen(*command) + 1);
    pool_add_run(&recording.pool, words.start, words.size);
    text_free(&words);
}

static bool has_traced_processes(void)
{
    return recorder_has_users(&recording);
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
    struct run_outcome run = {.program = child_check(command[0])};
    child_prepare();
    preload_set_environment(&recording.options.patch);
    int error = door_open_with_key(address);
    if (error)
        fail(EXIT_FAILURE, "cannot listen on a Unix socket: %s", strerror(-error));
    atexit(door_remove);
    setenv(POOL_VARIABLE, address, true);
    recording_open();
    add_command(command);

    child_start(command);
    door_start(&recording);
    recorder_start(&recording);
    int status = child_wait();
    close(recording.store.presence_fd);
    child_wait_for_daemons(has_traced_processes);
    run.cpu_ns = children_cpu_ns();
    recording_finish(&run, recorder_now(&recording), WIFSIGNALED(status));
    child_imitate(status);
}
