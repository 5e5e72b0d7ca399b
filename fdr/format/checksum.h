/* The checksums of a log, which cover its every byte: the low 32 bits of XXH64. Async-signal-safe.
 *
 * A segment or a block is hashed in two steps, the body and then the head, since a writer knows the
 * head's length last. */
#ifndef FDR_FORMAT_CHECKSUM_H
#define FDR_FORMAT_CHECKSUM_H

#include "fdr/format/blocks.h"

#define XXH_INLINE_ALL
/* By memcpy(). The default of xxHash 0.8.3 breaks the rules of aliasing, and gives wrong sums. */
#define XXH_FORCE_MEMORY_ACCESS 0
#include <xxhash.h>

/* Each of these ignores the checksum that its head holds. */
uint32_t fdr_header_checksum(struct fdr_header header);
uint32_t fdr_buffer_checksum(struct fdr_buffer_head head);
uint32_t fdr_segment_checksum(struct fdr_segment_head head, uint64_t hash_of_records);

/* The seed for the hash of a segment's records, so that they pass for no other thread's. */
uint64_t fdr_segment_seed(struct fdr_thread_id thread);

/* The hash is of the escaped payload, with the seed 0. */
uint32_t fdr_block_checksum(struct fdr_block_head head, uint64_t hash_of_payload);

/* The last record of a log. Its checksum depends on its offset, so it shows that no part is gone.
 */
struct fdr_number fdr_closer(uint64_t offset);

#endif
