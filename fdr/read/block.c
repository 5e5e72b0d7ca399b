/* Checks and unescapes blocks. */
#include "fdr/format/checksum.h"
#include "fdr/format/values.h"
#include "fdr/read/parts.h"

#include <stdlib.h>
#include <string.h>

static const struct shape {
    uint32_t type;
    uint32_t size;
    bool has_tail, once;
} shapes[] = {
    {FDR_BLOCK_CLOCK, sizeof(struct fdr_clock_block), false, true},
    {FDR_BLOCK_ANCHOR, sizeof(struct fdr_clock_block), false, false},
    {FDR_BLOCK_NESTED, sizeof(uint32_t), false, false},
    {FDR_BLOCK_NO_WAITS, sizeof(uint32_t), false, false},
    {FDR_BLOCK_OPTIONS, sizeof(struct fdr_options_block), true, true},
    {FDR_BLOCK_RUN, 0, true, true},
    {FDR_BLOCK_PROCESS, sizeof(struct fdr_process_block), true, false},
    {FDR_BLOCK_NAMES, sizeof(struct fdr_names_block), true, false},
    {FDR_BLOCK_LOAD, sizeof(struct fdr_load_block), false, false},
    {FDR_BLOCK_SCOPE, sizeof(struct fdr_scope_block), true, false},
    {FDR_BLOCK_THREAD, sizeof(struct fdr_thread_block), true, false},
    {FDR_BLOCK_BUDGET, sizeof(struct fdr_budget_block), true, false},
    {FDR_BLOCK_UNTIMED, sizeof(struct fdr_untimed_block), false, false},
    {FDR_BLOCK_LAYOUT, sizeof(struct fdr_layout_block), true, false},
    {FDR_BLOCK_TRIGGER, sizeof(struct fdr_trigger_block), false, true},
    {FDR_BLOCK_OUTLINE, sizeof(uint64_t), false, true},
    {FDR_BLOCK_USUAL, sizeof(struct fdr_usual_block), true, true},
    {FDR_BLOCK_WARNING, 0, true, false},
    {FDR_BLOCK_DEATH, 1, false, true},
    {FDR_BLOCK_SUMMARY, sizeof(struct fdr_summary_block), false, true},
};

static const char too_short[] = "a block that is too short for its type";
static const char too_long[] = "a block that is too long for its type";

static const struct shape *shape_of(uint32_t type)
{
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        if (shapes[i].type == type)
            return &shapes[i];
    return NULL;
}

const void *fdr_find_block(const struct fdr_log *log, uint32_t type)
{
    for (size_t i = 0; i < log->block_count; i++)
        if (log->blocks[i].type == type)
            return log->blocks[i].payload;
    return NULL;
}

/* The logs of one recording list their names in the same order. */
void fdr_share_names(struct fdr_log *log, const struct fdr_log *other)
{
    size_t theirs = 0;
    for (size_t i = 0; i < log->block_count; i++) {
        struct fdr_block *block = &log->blocks[i];
        if (block->type != FDR_BLOCK_NAMES)
            continue;
        while (theirs < other->block_count && other->blocks[theirs].type != FDR_BLOCK_NAMES)
            theirs++;
        if (theirs == other->block_count)
            return;
        const struct fdr_block *same = &other->blocks[theirs++];
        if (same->size == block->size && !memcmp(same->payload, block->payload, block->size)) {
            free(block->payload);
            block->payload = same->payload;
            block->is_shared = true;
        }
    }
}

bool fdr_is_block(struct fdr_view view)
{
    return view.size >= sizeof(struct fdr_block_head) &&
           !memcmp(view.bytes, FDR_LUGE_MAGIC, strlen(FDR_LUGE_MAGIC));
}

static bool parse_digits(const void *text, uint64_t *number)
{
    char digits[FDR_BLOCK_DIGITS + 1] = {0};
    memcpy(digits, text, FDR_BLOCK_DIGITS);
    *number = strtoull(digits, NULL, 16);
    return strspn(digits, "0123456789abcdef") == FDR_BLOCK_DIGITS;
}

static size_t trailer_size(const struct fdr_log *log)
{
    return (log->has_checksums ? FDR_BLOCK_DIGITS : 0) + FDR_BLOCK_END_SIZE;
}

static bool is_intact(struct fdr_block_head head, const struct fdr_block *escaped)
{
    uint64_t stated;
    return parse_digits(escaped->payload + escaped->size, &stated) &&
           stated == fdr_block_checksum(head, XXH64(escaped->payload, escaped->size, 0));
}

static const char *unescape(struct fdr_block *block)
{
    uint8_t *to = block->payload, *end = to + block->size;
    if (memchr(to, FDR_BUFFER_EXTENTS, block->size))
        return "a damaged block";
    for (const uint8_t *from = to; from < end;) {
        const uint8_t *escape = memchr(from, FDR_BLOCK_ESCAPE, (size_t)(end - from));
        size_t plain = (size_t)((escape ? escape : end) - from);
        to = (uint8_t *)memmove(to, from, plain) + plain;
        if (!escape)
            break;
        if (escape + 1 == end || escape[1] > 1)
            return "a damaged block";
        *to++ = FDR_BLOCK_ESCAPE + escape[1];
        from = escape + 2;
    }
    *to = '\0';
    block->size = (size_t)(to - block->payload);
    return NULL;
}

static const char *check_names(const struct fdr_block *block)
{
    const struct fdr_names_block *head = (const void *)block->payload;
    uint64_t at = sizeof *head + head->build_id_size + head->path_size +
                  head->function_count * sizeof(uint64_t);
    for (uint32_t i = 0; i < head->function_count && at <= block->size; i++)
        at += strlen((const char *)block->payload + at) + 1;
    return at > block->size ? too_short : at < block->size ? too_long : NULL;
}

static const char *check(const struct fdr_log *log, const struct shape *shape,
                         const struct fdr_block *block)
{
    if (block->size < shape->size)
        return too_short;
    if (block->size > shape->size && !shape->has_tail)
        return too_long;
    if (shape->once && fdr_find_block(log, block->type))
        return "a duplicate of a block that may stand only once";
    return block->type == FDR_BLOCK_NAMES ? check_names(block) : NULL;
}

static void keep(struct fdr_log *log, struct fdr_block_head head, uint64_t offset, size_t length)
{
    const struct shape *shape = shape_of(head.type);
    size_t size = length + trailer_size(log);
    /* The block takes over the window's memory, so large name tables are not copied. */
    struct fdr_window window = {.fd = log->fd};
    struct fdr_view view = fdr_window_at(&window, offset + sizeof head, size);
    struct fdr_block block = {head.type, length, window.bytes, false}, *blocks;
    const char *fault = NULL;
    if (view.size < size)
        fault = "a block that cannot be read";
    else if (log->has_checksums && !is_intact(head, &block))
        fault = "a damaged block";
    else if (shape && !(fault = unescape(&block)))
        fault = check(log, shape, &block);
    if (fault) {
        fdr_add_fault(log, (struct fdr_fault){offset, sizeof head + size, fault});
    } else if (shape && (blocks = fdr_grow(log, log->blocks, log->block_count, sizeof block))) {
        log->blocks = blocks;
        blocks[log->block_count++] = block;
        return;
    }
    fdr_window_free(&window);
}

uint64_t fdr_read_block(struct fdr_log *log, struct fdr_window *window, uint64_t offset)
{
    struct fdr_block_head head;
    memcpy(&head, fdr_window_at(window, offset, sizeof head).bytes, sizeof head);
    uint64_t length;
    if (!parse_digits(head.length, &length))
        return 0;
    uint64_t end = offset + sizeof head + length + trailer_size(log) - FDR_BLOCK_END_SIZE;
    struct fdr_view view = fdr_window_at(window, end, FDR_BLOCK_END_SIZE);
    if (view.size < FDR_BLOCK_END_SIZE ||
        memcmp(view.bytes, FDR_BLOCK_END, FDR_BLOCK_END_SIZE) != 0)
        return 0;
    keep(log, head, offset, length);
    return end + FDR_BLOCK_END_SIZE;
}
