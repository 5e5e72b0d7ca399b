/* luge record: makes a pool, runs a command that records into it, and writes the log. */
#include "tools/base/flags.h"
#include "tools/base/message.h"
#include "tools/commands.h"
#include "tools/record/child.h"
#include "tools/record/closing.h"
#include "tools/record/launch.h"
#include "tools/record/recording.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>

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

static uint64_t children_cpu_ns(void)
{
    struct rusage used;
    getrusage(RUSAGE_CHILDREN, &used);
    return (uint64_t)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) * NS_PER_SECOND +
           (uint64_t)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) * 1000;
}

int record_command(int argc, char **argv)
{
    char **command = parse(argc, argv);
    struct run_outcome run = {.program = launch_prepare(command)};
    recording_open();
    launch_start(command, NULL);
    int status = child_wait();
    launch_wait_for_daemons();
    run.cpu_ns = children_cpu_ns();
    recording_finish(&run, recorder_now(&recording), WIFSIGNALED(status));
    child_imitate(status);
}
