#include "tools/base/message.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((format(printf, 1, 0))) static void say_list(const char *format, va_list arguments)
{
    char text[8192], line[4 * sizeof text];
    vsnprintf(text, sizeof text, format, arguments);
    int size = 0;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        size += snprintf(line + size, sizeof line - (size_t)size,
                         *at < ' ' || *at == 0x7f ? "\\x%02x" : "%c", *at);
    fprintf(stderr, "luge: %.*s\n", size, line);
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say_list(format, arguments);
    va_end(arguments);
}

void fail(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say_list(format, arguments);
    va_end(arguments);
    exit(status);
}
