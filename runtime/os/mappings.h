/* The kernel's list of this process's memory. Context: own work; it uses the heap. */
#ifndef RUNTIME_OS_MAPPINGS_H
#define RUNTIME_OS_MAPPINGS_H

#include <stdbool.h>
#include <stdint.h>

struct mapping {
    uintptr_t start, end;
    const char *path; /* NULL if no file is behind it. */
    bool is_readable;
    bool is_generated_code; /* Executable, and neither from a file nor from the kernel. */
};

/* Goes on while `visit` returns true. */
void mappings_for_each(bool (*visit)(const struct mapping *mapping, void *context), void *context);

#endif
