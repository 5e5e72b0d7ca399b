/* Reads the file that names the functions in a log of LLVM's. */
#ifndef TOOLS_TRACE_INSTR_MAP_H
#define TOOLS_TRACE_INSTR_MAP_H

#include "tools/names/symbols.h"

/* An ELF file or a YAML map. Says why and returns NULL if it cannot be read. */
struct symbols *symbols_of_file(const char *path);

#endif
