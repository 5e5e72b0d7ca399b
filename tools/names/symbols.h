/* The functions of one ELF file: from a log, from the file itself, or from a YAML map. */
#ifndef TOOLS_NAMES_SYMBOLS_H
#define TOOLS_NAMES_SYMBOLS_H

#include "fdr/read/log.h"
#include "patcher/sled_map.h"
#include "tools/base/flags.h"
#include "tools/base/table.h"
#include "tools/base/text.h"
#include "tools/names/module.h"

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

/* Those of the file at `path`, with no functions yet. */
struct symbols *symbols_new(struct bytes path);

/* Fills them from an ELF file. Returns NULL, or why it cannot. */
const char *symbols_read_elf(struct symbols *symbols, int fd);

void symbols_free(struct symbols *symbols);

/* Whether both describe the same build. */
bool symbols_match(const struct symbols *a, const struct symbols *b);

/* The index of the function that has this id in a log of LLVM's, or -1. */
int64_t symbols_index(const struct symbols *symbols, uint32_t id);

/* A raw name; empty if there is none. For a stripped file it looks for a debug file, in these
 * folders too. */
const char *symbols_name(struct symbols *symbols, uint32_t index, struct words debug_dirs);

#endif
