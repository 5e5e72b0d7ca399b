/* What a log's blocks say about its processes, threads and ids. */
#ifndef TOOLS_TRACE_FUNCTIONS_CATALOG_H
#define TOOLS_TRACE_FUNCTIONS_CATALOG_H

#include "fdr/read/log.h"
#include "tools/base/table.h"

/* A name that the log lacks is empty. */
struct catalog {
    const struct fdr_log *file;
    /* To an index into file->blocks, plus 1. Of two blocks with one key, the later counts. */
    struct table processes, process_names, threads, scopes, names;
    struct fdr_load_block *loads; /* By image, then by first id. */
    size_t load_count;
    struct table without_waits; /* Images. */
    struct table ids_from; /* From an image that names no ids to the ancestor whose ids it uses. */
};

struct meaning {
    const char *scope;             /* Its name; or else, */
    const struct fdr_block *names; /* the function with this index here; or else, nothing. */
    uint32_t index;
};

void catalog_read(struct catalog *catalog, const struct fdr_log *file);
void catalog_free(struct catalog *catalog);

/* An image without a name has that of its nearest ancestor with one. */
const char *catalog_process_name(const struct catalog *catalog, uint32_t image);
const char *catalog_thread_name(const struct catalog *catalog, uint32_t serial);

/* The image that it forked from, or 0. */
uint32_t catalog_parent(const struct catalog *catalog, uint32_t image);

/* The image itself, or the ancestor from which it inherits all its ids. */
uint32_t catalog_naming_image(const struct catalog *catalog, uint32_t image);

struct meaning catalog_meaning(const struct catalog *catalog, uint32_t image, uint32_t id);

#endif
