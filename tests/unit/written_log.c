#include "tests/unit/written_log.h"

#include <check.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Check's own assertions make a system call each, which is too slow for one on every byte. */
#define REQUIRE(condition) ((condition) ? (void)0 : ck_abort_msg("not so: " #condition))

static struct written_log parsed;

static const uint8_t *read_block(const uint8_t *at)
{
    const struct fdr_block_head *head = (const void *)at;
    char digits[sizeof head->length + 1] = "";
    size_t length = strtoul(memcpy(digits, head->length, sizeof head->length), NULL, 16);
    REQUIRE(!memcmp(head->magic, FDR_LUGE_MAGIC, 4) && parsed.block_count < LOG_BLOCKS);
    struct written_block *block = &parsed.blocks[parsed.block_count++];
    *block = (struct written_block){head->type, 0, malloc(length + 1)};
    const uint8_t *end = at + sizeof *head + length;
    for (at += sizeof *head; at < end; at++) {
        REQUIRE(*at != FDR_BUFFER_EXTENTS);
        block->payload[block->size++] = *at == FDR_BLOCK_ESCAPE ? FDR_BLOCK_ESCAPE + *++at : *at;
    }
    REQUIRE(at == end);
    end += FDR_BLOCK_DIGITS;
    REQUIRE(!memcmp(end, FDR_BLOCK_END, FDR_BLOCK_END_SIZE));
    return end + FDR_BLOCK_END_SIZE;
}

static const uint8_t *read_buffer(const uint8_t *at)
{
    const struct fdr_preamble *preamble = (const void *)at;
    REQUIRE(preamble->head.thread.type == FDR_NEW_BUFFER &&
            preamble->head.wall_time.type == FDR_WALL_TIME &&
            preamble->head.process.type == FDR_PID && preamble->cpu.type == FDR_NEW_CPU &&
            preamble->head.thread.serial < LOG_THREADS);
    const uint8_t *end = at + FDR_METADATA_SIZE + preamble->head.extents.value;
    struct written_thread *thread = &parsed.threads[preamble->head.thread.serial];
    thread->buffers++;
    uint32_t *words = realloc(thread->words, thread->count * 4 + preamble->head.extents.value);
    REQUIRE(words);
    thread->words = words;
    for (at += sizeof *preamble; at < end;) {
        const struct fdr_tsc_wrap *note = (const void *)at;
        if (!(*at & 1)) {
            thread->words[thread->count++] = ((const struct fdr_function *)at)->id_and_kind;
            at += sizeof(struct fdr_function);
            continue;
        }
        if (*at == FDR_TSC_WRAP && note->note == FDR_NOTE_CARRIED)
            thread->carried += note->count;
        at += FDR_METADATA_SIZE +
              (*at == FDR_CUSTOM_EVENT ? ((const struct fdr_event *)at)->size : 0);
    }
    REQUIRE(at == end);
    return end;
}

const struct written_log *read_written_log(int fd)
{
    for (size_t i = 0; i < LOG_THREADS; i++)
        free(parsed.threads[i].words);
    while (parsed.block_count)
        free(parsed.blocks[--parsed.block_count].payload);
    memset(&parsed, 0, sizeof parsed);

    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    uint8_t *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    REQUIRE(bytes != MAP_FAILED && ((struct fdr_header *)bytes)->version == FDR_VERSION);
    const uint8_t *at = bytes + sizeof(struct fdr_header),
                  *closer = bytes + size - FDR_METADATA_SIZE;
    while (at < closer)
        at = *at == FDR_BUFFER_EXTENTS ? read_buffer(at) : read_block(at);
    REQUIRE(at == closer && *at == FDR_BUFFER_EXTENTS && !((const struct fdr_number *)at)->value);
    REQUIRE(parsed.block_count && parsed.blocks[parsed.block_count - 1].type == FDR_BLOCK_SUMMARY);
    memcpy(&parsed.summary, parsed.blocks[parsed.block_count - 1].payload, sizeof parsed.summary);
    munmap(bytes, size);
    return &parsed;
}
