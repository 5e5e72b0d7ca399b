/* Makes the recipes of one file. Context: one thread at a time. */
#ifndef TOOLS_VALUES_RECIPES_H
#define TOOLS_VALUES_RECIPES_H

#include "fdr/protocol/options.h"
#include "tools/base/flags.h"
#include "tools/names/elf_file.h"

#include <sys/types.h>

struct recipes_request {
    const struct elf_file *file;
    const char *path;
    pid_t pid; /* If not 0, a process that has the file loaded. */
    struct words args;
    bool libcalls;
};

/* Adds a struct recipes_reply and what follows it. */
void recipes_make(const struct recipes_request *request, struct text *reply);

/* Ends the process if a value of `args` is malformed, or suits none of the functions that it
 * matches in this program. With a `pid`, it is that process's. */
void recipes_check(const option_args *args, const char *path, pid_t pid);

#endif
