/* Finds the files that may hold a stripped program's or library's symbols, wherever gdb would.
 * Context: any thread. Nothing here ends the process, or trusts a path or a file. */
#ifndef TOOLS_NAMES_DEBUG_FILE_H
#define TOOLS_NAMES_DEBUG_FILE_H

#include "patcher/sled_map.h"
#include "tools/base/flags.h"
#include "tools/names/elf_file.h"
#include "tools/names/module.h"

#include <sys/types.h>

/* In the order of the search. */
enum debug_source {
    DEBUG_OWN_FILE,
    DEBUG_SEPARATE_FILE,
    DEBUG_MINI, /* MiniDebugInfo, packed in the own file. It leaves out what .dynsym has. */
    DEBUG_SERVER,
};

struct debug_search {
    const struct module *module;
    const struct sled_map *map; /* If given, it identifies a module that has no build id. */
    pid_t pid;                  /* If not 0, a process that has the module loaded. */
    struct words folders;       /* Besides the system's. */
    /* Gets each file that belongs to the module, and returns true to end the search. */
    bool (*take)(const struct elf_file *file, enum debug_source source, void *context);
    void *context;
};

void debug_files_search(const struct debug_search *search);

/* A descriptor of the first separate debug file that the search finds, or -1. */
int open_debug_file(const struct module *module, struct words debug_dirs);

#endif
