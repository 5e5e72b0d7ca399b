#include "runtime/entry/xray/messages.h"

#include "runtime/os/notice.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TEXT_SIZE = PATH_MAX + 256 };

static bool is_verbose, uses_stdout;
/* The file's name has the process's id between these, so that a forked child gets its own. */
static char *file_start, *file_end;

void xray_messages_start(const struct xray_flags *flags)
{
    is_verbose = flags->verbosity;
    uses_stdout = !strcmp(flags->log_path, "stdout");
    if (!*flags->log_path || uses_stdout || !strcmp(flags->log_path, "stderr") ||
        asprintf(&file_start, "%s%s%s", flags->log_path, flags->log_exe_name ? "." : "",
                 flags->log_exe_name ? program_invocation_short_name : "") < 0)
        file_start = NULL;
    else
        file_end = strdup(flags->log_suffix);
}

bool xray_is_verbose(void)
{
    return is_verbose;
}

static int open_file(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s.%d%s", file_start, getpid(), file_end ? file_end : "");
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0660);
    if (fd < 0)
        notice("XRAY_OPTIONS: cannot write messages to %s: %s", path, strerror(errno));
    return fd;
}

void xray_say(const char *format, ...)
{
    char text[TEXT_SIZE], prefix[sizeof "==2147483647=="];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    snprintf(prefix, sizeof prefix, "==%d==", getpid());
    int fd = file_start ? open_file() : -1;
    notice_on(fd >= 0 ? fd : uses_stdout ? STDOUT_FILENO : STDERR_FILENO, prefix, text);
    if (fd >= 0)
        close(fd);
}
