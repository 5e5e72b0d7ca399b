#include "fdr/protocol/pool_options.h"

#include "fdr/pool/blocks.h"

#include <stdlib.h>
#include <string.h>

bool pool_add_options(struct pool *pool, const struct options *options)
{
    struct fdr_options_block block = {options->min_duration_ns};
    char *text = options_text(options);
    bool added = text && pool_add_text_block(pool, FDR_BLOCK_OPTIONS, &block, sizeof block, text);
    free(text);
    return added;
}

char *pool_options_text(const struct pool *pool)
{
    struct block_view block = pool_first_block(pool);
    size_t head = sizeof(struct fdr_options_block);
    return block.type == FDR_BLOCK_OPTIONS && block.size >= head
               ? strndup((const char *)block.payload + head, block.size - head)
               : NULL;
}
