#include "tools/record/launch.h"

#include "fdr/protocol/pool_run.h"
#include "tools/base/message.h"
#include "tools/record/child.h"
#include "tools/record/preload.h"
#include "tools/record/recording.h"
#include "tools/recorder/door.h"
#include "tools/recorder/life.h"
#include "tools/values/recipes.h"

#include <stdlib.h>
#include <unistd.h>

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

char *launch_prepare(char **command)
{
    char *program = child_check(command[0]), address[DOOR_ADDRESS_SIZE];
    recipes_check(&recording.options.args, program, 0);
    child_prepare();
    preload_set_environment(&recording.options);
    int error = door_open_with_key(address);
    if (error)
        fail(EXIT_FAILURE, "cannot listen on a Unix socket: %s", strerror(-error));
    atexit(door_remove);
    setenv(POOL_VARIABLE, address, true);
    return program;
}

void launch_start(char **command, const int *streams)
{
    add_command(command);
    child_start(command, streams);
    door_start(&recording);
    recorder_start(&recording);
}

void launch_wait_for_daemons(void)
{
    close(recording.store.presence_fd);
    child_wait_for_daemons(has_traced_processes);
}
