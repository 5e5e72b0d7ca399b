#include "fdr/format/checksum.h"

uint32_t fdr_header_checksum(struct fdr_header header)
{
    header.checksum = 0;
    return (uint32_t)XXH64(&header, sizeof header, 0);
}

uint32_t fdr_buffer_checksum(struct fdr_buffer_head head)
{
    head.extents.checksum = 0;
    return (uint32_t)XXH64(&head, sizeof head, 0);
}

uint32_t fdr_segment_checksum(struct fdr_segment_head head, uint64_t hash_of_records)
{
    head.cpu.checksum = 0;
    return (uint32_t)XXH64(&head, sizeof head, hash_of_records);
}

uint64_t fdr_segment_seed(struct fdr_thread_id thread)
{
    return XXH64(&thread, sizeof thread, 0);
}

uint32_t fdr_block_checksum(struct fdr_block_head head, uint64_t hash_of_payload)
{
    return (uint32_t)XXH64(&head, sizeof head, hash_of_payload);
}

struct fdr_number fdr_closer(uint64_t offset)
{
    return (struct fdr_number){.type = FDR_BUFFER_EXTENTS,
                               .checksum = (uint32_t)XXH64(&offset, sizeof offset, 0)};
}
