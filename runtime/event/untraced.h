/* Stand-ins for the C library's functions, for what Luge does outside own_work(). There, a patched
 * one would be recorded as the program's call. `syscall` is never patched. */
#ifndef RUNTIME_EVENT_UNTRACED_H
#define RUNTIME_EVENT_UNTRACED_H

#include "runtime/event/kernel.h"
#include "runtime/event/process.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* `volatile` keeps the compiler from making the library's calls of these loops again. */

static inline size_t untraced_strnlen(const char *text, size_t most)
{
    if (LIKELY(!PEEK(process.has_detours)))
        return most == SIZE_MAX ? strlen(text) : strnlen(text, most);
    size_t length = 0;
    while (length < most && ((const volatile char *)text)[length])
        length++;
    return length;
}

static inline size_t untraced_strlen(const char *text)
{
    return untraced_strnlen(text, SIZE_MAX);
}

static inline bool untraced_is_equal(const char *a, const char *b, size_t most)
{
    if (LIKELY(!PEEK(process.has_detours)))
        return !strncmp(a, b, most);
    const volatile char *left = a;
    for (; most && *left == *b; most--, left++)
        if (!*b++)
            return true;
    return !most;
}

static inline void untraced_memcpy(void *to, const void *from, size_t size)
{
    if (LIKELY(!PEEK(process.has_detours)))
        memcpy(to, from, size);
    else
        for (size_t i = 0; i < size; i++)
            ((volatile char *)to)[i] = ((const char *)from)[i];
}

static inline pid_t untraced_getpid(void)
{
    return (pid_t)call_kernel(&(struct kernel_call){SYS_getpid, {0}});
}

#endif
