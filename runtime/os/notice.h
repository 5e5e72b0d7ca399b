/* What the runtime tells the user. Context: own work, on a stack of ours. */
#ifndef RUNTIME_OS_NOTICE_H
#define RUNTIME_OS_NOTICE_H

#include "runtime/os/attributes.h"

#include <limits.h>
#include <stdbool.h>

enum { NOTICE_SIZE = PATH_MAX + 1024 };

/* Context: once, at load. */
void notice_start(void);

/* One line on the program's standard error. */
__attribute__((format(printf, 1, 2))) void notice(const char *format, ...);

/* The same on any descriptor, with another start than "luge: ". */
void notice_on(int fd, const char *prefix, const char *text);

/* Set while this thread does what no call of the program's asked for. A notice then goes to
 * descriptor 2 only if that is still a place for messages. */
extern HIDDEN THREAD_LOCAL bool notice_is_unexpected;

#endif
