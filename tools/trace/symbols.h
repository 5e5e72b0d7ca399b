/* The functions of one ELF file: from a log, from the file itself, or from a YAML map. */
#ifndef TOOLS_TRACE_SYMBOLS_H
#define TOOLS_TRACE_SYMBOLS_H

#include "fdr/read/log.h"
#include "patcher/sled_map.h"
#include "tools/base/table.h"
#include "tools/trace/trace.h"

struct symbols {
    struct module module;
    struct sled_map map; /* Its functions, their names and the build id. */
    bool borrows_names;  /* From a log's block. */
    bool debug_file_sought;
    bool is_yaml;
    /* A YAML map chooses its ids, and has a function for each sled. */
    uint32_t *yaml_ids;
    struct table by_yaml_id; /* To the first index with that id, plus 1. */
};

/* The block must outlive them. */
struct symbols *symbols_of_block(const struct fdr_block *block);

/* An ELF file or a YAML map. Says why and returns NULL if it cannot be read. */
struct symbols *symbols_of_file(const char *path);

void symbols_free(struct symbols *symbols);

/* Whether both describe the same build. */
bool symbols_match(const struct symbols *a, const struct symbols *b);

/* The index of the function that has this id in a log of LLVM's, or -1. */
int64_t symbols_index(const struct symbols *symbols, uint32_t id);

/* A raw name; empty if there is none. For a stripped file it looks for a debug
 * file with the same build id, in these folders too. */
const char *symbols_name(struct symbols *symbols, uint32_t index, struct words debug_dirs);

#endif
