/* What `luge` says on standard error. */
#ifndef TOOLS_BASE_MESSAGE_H
#define TOOLS_BASE_MESSAGE_H

enum { EXIT_USAGE = 2 };

/* Prints "luge: ", the text and a newline. Control characters are shown escaped, so that a symbol
 * name or a path cannot drive the terminal. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);

/* Says the text and exits with `status`. */
__attribute__((format(printf, 2, 3))) _Noreturn void fail(int status, const char *format, ...);

#endif
