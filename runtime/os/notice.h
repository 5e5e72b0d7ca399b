/* What the runtime tells the user. Context: own work, on a stack of ours. */
#ifndef RUNTIME_OS_NOTICE_H
#define RUNTIME_OS_NOTICE_H

/* Context: once, at load. */
void notice_start(void);

/* One line on the program's standard error. */
__attribute__((format(printf, 1, 2))) void notice(const char *format, ...);

/* Something goes untraced. The log keeps this too; under `luge record`, which repeats it at the
 * end, only the log does. */
__attribute__((format(printf, 1, 2))) void warning(const char *format, ...);

#endif
