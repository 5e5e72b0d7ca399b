/* A run of bytes that belongs to something else. */
#ifndef FDR_BASE_BYTES_H
#define FDR_BASE_BYTES_H

#include <stdbool.h>
#include <string.h>

struct bytes {
    const char *start;
    size_t size;
};

static inline struct bytes bytes_of(const char *string)
{
    return (struct bytes){string, strlen(string)};
}

static inline bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

#endif
