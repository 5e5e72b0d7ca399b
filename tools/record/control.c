/* luge on, off, snapshot and status. */
#include "fdr/base/output.h"
#include "tools/base/flags.h"
#include "tools/base/human.h"
#include "tools/base/message.h"
#include "tools/commands.h"
#include "tools/record/closing.h"
#include "tools/record/remote.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define NEEDS_CONTROL " The process needs the option `control`."

static struct words parse(int argc, char **argv, const struct usage *usage,
                          const struct flag *flags, bool more)
{
    struct words operands = {0};
    flags_parse(argc, argv, usage, (const struct flag *const[]){flags, NULL}, &operands);
    if (!operands.count || (operands.count > 1 && !more))
        fail(EXIT_USAGE, "usage: %s", usage->synopsis);
    return operands;
}

static int print(struct text *text)
{
    bool failed = fwrite(text->start, 1, text->size, stdout) != text->size || fflush(stdout);
    text_free(text);
    if (failed)
        fail(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
    return EXIT_SUCCESS;
}

static int file_of_globs(const char *const *words, size_t count)
{
    option_globs globs = {0};
    char trouble[OPTIONS_TROUBLE_SIZE];
    struct text text = {0};
    for (size_t i = 0; i < count; i++)
        if (!options_add_globs(&globs, words[i], trouble))
            fail(EXIT_USAGE, "'%s': %s", words[i], trouble);
    for (size_t i = 0; i < globs.count; i++)
        text_add(&text, globs.items[i], strlen(globs.items[i]) + 1);
    int fd = memfd_create("globs", MFD_CLOEXEC);
    if (fd < 0 || write(fd, text.start, text.size) != (ssize_t)text.size)
        fail(EXIT_FAILURE, "cannot pass the globs on: %s", strerror(errno));
    text_free(&text);
    options_free_globs(&globs);
    return fd;
}

static int toggle(int argc, char **argv, const struct usage *usage, enum control_verb verb)
{
    struct words operands = parse(argc, argv, usage, NULL, true);
    int globs = operands.count > 1 ? file_of_globs(operands.items + 1, operands.count - 1) : -1;
    struct remote remote = remote_open(operands.items[0]);
    struct control_reply reply = {0};
    remote_ask(remote, (struct control_request){.verb = verb}, globs, &reply);
    remote_check(remote, &reply);
    if (*reply.text)
        say("'%s' matches no function of process %d; `luge sleds /proc/%d/exe` lists the names",
            reply.text, remote.pid, remote.pid);
    if (reply.result == -EPERM)
        say("process %d may not write to its code; its standard error says why", remote.pid);
    else if (reply.result < 0 && reply.result != -ENOENT)
        say("process %d failed: %s", remote.pid, strerror((int)-reply.result));
    if (reply.result < 0)
        return EXIT_FAILURE;
    struct text line = {0};
    text_counted(&line, (uint64_t)reply.result, "function");
    text_format(&line, " switched %s\n", argv[0]);
    return print(&line);
}

int on_command(int argc, char **argv)
{
    static const struct usage usage = {
        "luge on PID [GLOB...]",
        "Switches functions on in a running process; with no glob, all that `only` and `skip` "
        "allow.\n@FILE reads a list." NEEDS_CONTROL,
        "  luge on 1234 'handle_*' 'Parser::*'\n",
    };
    return toggle(argc, argv, &usage, CONTROL_ON);
}

int off_command(int argc, char **argv)
{
    static const struct usage usage = {
        "luge off PID [GLOB...]",
        "Switches functions off in a running process; with no glob, all.\n@FILE reads a "
        "list." NEEDS_CONTROL,
        "  luge off 1234 'hash_*'\n",
    };
    return toggle(argc, argv, &usage, CONTROL_OFF);
}

/* Any number of snapshots may be taken, and none takes an earlier one's name. */
static const char *unused_name(pid_t pid)
{
    static char name[64];
    for (unsigned number = 1; number == 1 || !access(name, F_OK); number++)
        snprintf(name, sizeof name, "luge.%d.snapshot-%u.xray", pid, number);
    return name;
}

int snapshot_command(int argc, char **argv)
{
    static const struct usage usage = {
        "luge snapshot PID [-o LOG] [--last TIME]",
        "Saves the ring of a process while it runs on." NEEDS_CONTROL,
        "  luge snapshot 1234 --last 2s -o stall.xray\n",
    };
    struct control_request request = {.verb = CONTROL_SNAPSHOT};
    const char *path = NULL;
    const struct flag flags[] = {
        {"output o", "LOG", flag_text, &path, "The log; default: luge.PID.snapshot-N.xray"},
        {"last", "TIME", flag_time, &request.last_ns, "Only this much of the past"},
        {0},
    };
    struct words operands = parse(argc, argv, &usage, flags, false);
    struct remote remote = remote_open(operands.items[0]);
    path = path ? path : unused_name(remote.pid);
    struct control_reply reply = {0};
    struct output_draft draft;
    int error = output_draft(&draft, path);
    if (!error) {
        remote_ask(remote, request, draft.fd, &reply);
        error = output_publish(&draft, (int)reply.result, false);
    }
    remote_check(remote, &reply);
    if (error)
        fail(EXIT_FAILURE, "cannot write %s: %s", path, output_trouble(error));
    struct text line = {0};
    text_log_totals(&line, &reply.totals, path);
    if (reply.totals.threads)
        text_next_command(&line, path);
    else
        text_format(&line, "; nothing was recorded in that time: see `luge status %d`", remote.pid);
    say("%s", text_string(&line));
    text_free(&line);
    return EXIT_SUCCESS;
}

int status_command(int argc, char **argv)
{
    static const struct usage usage = {
        "luge status PID",
        "Shows what a running process traces, how fast, and what it has lost." NEEDS_CONTROL,
        "  luge status 1234\n",
    };
    struct words operands = parse(argc, argv, &usage, NULL, false);
    struct remote remote = remote_open(operands.items[0]);
    struct control_reply reply = {0};
    remote_ask(remote, (struct control_request){.verb = CONTROL_STATUS}, -1, &reply);
    remote_check(remote, &reply);
    if (reply.result < 0)
        fail(EXIT_FAILURE, "process %d failed: %s", remote.pid, strerror((int)-reply.result));

    const struct control_status *status = &reply.status;
    struct text text = {0};
    text_format(&text, "process    %d\noptions    ", remote.pid);
    text_printable(&text, bytes_of(reply.text));
    text_put(&text, "\non         ");
    text_human(&text, human_count, status->on, 0);
    text_put(&text, " of ");
    text_counted(&text, status->functions, "function");
    if (status->throttled)
        text_format(&text, "; the budget keeps %ju off", (uintmax_t)status->throttled);
    for (size_t at = 0; at < sizeof reply.names - 1 && reply.names[at];
         at += strlen(reply.names + at) + 1) {
        text_put(&text, at ? ", " : ": ");
        text_printable(&text, bytes_of(reply.names + at));
    }
    text_put(&text, "\nrate       ");
    text_counted(&text, 2 * status->calls_per_second, "event");
    text_put(&text, "/s; ");
    text_counted(&text, status->calls, "call");
    text_put(&text, " so far\nring       ");
    if (status->ring_bytes)
        text_size(&text, status->ring_bytes);
    else
        text_put(&text, "none: all is kept");
    text_put(&text, "; covers the last ");
    text_human(&text, human_duration, status->covered_ns, 0);
    text_put(&text, "; ");
    text_counted(&text, status->overwritten_calls, "older call");
    text_put(&text, " overwritten\nlost       ");
    text_counted(&text, status->lost_calls, "call");
    text_put(&text, ", ");
    text_counted(&text, status->lost_events, "event");
    text_put(&text, "\ntriggered  ");
    text_counted(&text, status->slow_calls, "slow call");
    text_put(&text, "\n");
    return print(&text);
}
