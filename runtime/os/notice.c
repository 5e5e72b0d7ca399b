#include "runtime/os/notice.h"

#include "runtime/session/session.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PREFIX "luge: "

enum { LINE_SIZE = PATH_MAX + 1024 };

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

static void write_line(const char *text)
{
    char line[sizeof PREFIX + LINE_SIZE];
    size_t size = (size_t)snprintf(line, sizeof line, PREFIX "%s", text);
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)line[i] < ' ' || line[i] == '\x7f')
            line[i] = '?';
    line[size++] = '\n';
    if (!self.is_service) {
        if (!self.unasked || is_for_messages(STDERR_FILENO))
            write_quietly(STDERR_FILENO, line, size);
        return;
    }
    /* Our own threads have descriptors of their own. */
    int program = (int)syscall(SYS_pidfd_open, getpid(), 0);
    int fd = (int)syscall(SYS_pidfd_getfd, program, STDERR_FILENO, 0);
    if (is_for_messages(fd))
        write_quietly(fd, line, size);
    close(fd);
    close(program);
}

void notice(const char *format, ...)
{
    char text[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    write_line(text);
}

void warning(const char *format, ...)
{
    char text[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct session *session = session_hold();
    if (session)
        pool_add_text_block(&session->pool, FDR_BLOCK_WARNING, NULL, 0, text);
    if (!session || session->kind != SESSION_ATTACHED)
        write_line(text);
    session_drop(session);
}
