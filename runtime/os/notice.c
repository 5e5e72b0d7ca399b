#include "runtime/os/notice.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "luge: "

THREAD_LOCAL bool notice_is_unexpected;

static struct stat first_stderr;

/* A closed pipe or a size limit raises a signal, which is ours and must not reach the program. */
static void write_quietly(int fd, const char *text, size_t size)
{
    sigset_t before, raised;
    sigpending(&before);
    if (write(fd, text, size) >= 0 || (errno != EPIPE && errno != EFBIG))
        return;
    int number = errno == EPIPE ? SIGPIPE : SIGXFSZ;
    sigemptyset(&raised);
    sigaddset(&raised, number);
    if (!sigismember(&before, number))
        sigtimedwait(&raised, NULL, &(struct timespec){0});
}

void notice_start(void)
{
    fstat(STDERR_FILENO, &first_stderr);
}

/* A daemon that has closed descriptor 2 may have its data there now. */
static bool is_for_messages(int fd)
{
    struct stat file;
    return !fstat(fd, &file) &&
           ((file.st_dev == first_stderr.st_dev && file.st_ino == first_stderr.st_ino) ||
            S_ISCHR(file.st_mode) || (S_ISREG(file.st_mode) && fcntl(fd, F_GETFL) & O_APPEND));
}

void notice_on(int fd, const char *prefix, const char *text)
{
    char line[NOTICE_SIZE + 1];
    snprintf(line, NOTICE_SIZE, "%s%s", prefix, text);
    size_t size = strlen(line);
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)line[i] < ' ' || line[i] == '\x7f')
            line[i] = '?';
    line[size++] = '\n';
    if (!notice_is_unexpected || fd != STDERR_FILENO || is_for_messages(fd))
        write_quietly(fd, line, size);
}

void notice(const char *format, ...)
{
    char text[NOTICE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    notice_on(STDERR_FILENO, PREFIX, text);
}
