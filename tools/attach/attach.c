/* luge attach: records a running process, and then leaves it as it was. */
#include "tools/attach/attachment.h"
#include "tools/base/message.h"
#include "tools/commands.h"
#include "tools/record/recording.h"

#include <stdlib.h>

static const struct usage usage = {
    "luge attach PID [OPTIONS] [--for TIME]",
    "Records a running process until Ctrl-C, and then leaves it as it was.",
    "  luge attach 4242 --for 5s\n"
    "  luge attach $(pgrep -o nginx) --workers --trigger 'ngx_http_process_request>5ms'\n",
};

static uint64_t duration_ns = UINT64_MAX;
static bool takes_workers;

static const struct flag flags[] = {
    {"for", "TIME", flag_time, &duration_ns, "Leave after TIME, such as 10s"},
    WORKERS_FLAG(&takes_workers),
    {0},
};

int attach_command(int argc, char **argv)
{
    struct words operands = {0};
    recording_read_environment();
    flags_parse(argc, argv, &usage, (const struct flag *const[]){flags, recording_flags, NULL},
                &operands);
    pid_t pid = attachment_pid_of(operands);
    if (!pid)
        fail(EXIT_USAGE, "name one process by its pid, as in: luge attach 4242");
    attachment_prepare(pid);
    recording_open();
    uint32_t count = attachment_start(pid, takes_workers);
    const char *until = duration_ns == UINT64_MAX ? "; Ctrl-C ends it" : "";
    if (count > 1)
        say("recording process %d and %u of its workers%s", pid, count - 1, until);
    else
        say("recording process %d%s", pid, until);
    attachment_wait(duration_ns);
    uint64_t end_ticks = recorder_now(&recording);
    bool is_as_it_was = attachment_end();
    recording_finish(&(struct run_outcome){0}, end_ticks, false);
    return is_as_it_was ? EXIT_SUCCESS : EXIT_FAILURE;
}
