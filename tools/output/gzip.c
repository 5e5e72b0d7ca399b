#include "tools/output/gzip.h"

#include "tools/base/message.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <zlib.h>

enum { FLUSH_ROOM = 16, DEFAULT_MEMORY_LEVEL = 8 };

/* Of the plain bytes. It follows a piece's compressed ones, and the stream's. */
struct trailer {
    uint32_t checksum, size;
};

/* zlib rather than libdeflate, which can only write whole streams. */
void gzip_pack(struct text *text)
{
    z_stream stream = {.next_in = (Bytef *)text->start, .avail_in = (uInt)text->size};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, DEFAULT_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        fail(EXIT_FAILURE, "out of memory");
    struct trailer trailer = {libdeflate_crc32(0, text->start, text->size), (uint32_t)text->size};
    struct text packed = {0};
    stream.avail_out = (uInt)deflateBound(&stream, text->size) + FLUSH_ROOM;
    stream.next_out = (Bytef *)text_room(&packed, stream.avail_out);
    deflate(&stream, Z_SYNC_FLUSH);
    text->size = 0;
    text_add(text, packed.start, stream.total_out);
    text_add(text, &trailer, sizeof trailer);
    deflateEnd(&stream);
    text_free(&packed);
}

static void start(struct gzip *gzip, struct text *text)
{
    static const char header[] = {0x1f, (char)0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 3 /* Unix */};
    if (gzip->started)
        return;
    text_room(text, sizeof header);
    memmove(text->start + sizeof header, text->start, text->size);
    memcpy(text->start, header, sizeof header);
    text->size += sizeof header;
    gzip->started = true;
}

void gzip_join(struct gzip *gzip, struct text *piece)
{
    struct trailer trailer;
    piece->size -= sizeof trailer;
    memcpy(&trailer, piece->start + piece->size, sizeof trailer);
    gzip->checksum = (uint32_t)crc32_combine(gzip->checksum, trailer.checksum, trailer.size);
    gzip->size += trailer.size;
    start(gzip, piece);
}

void gzip_end(struct gzip *gzip, struct text *text)
{
    static const char empty_last_block[] = {3, 0};
    start(gzip, text);
    text_add(text, empty_last_block, sizeof empty_last_block);
    text_add(text, &(struct trailer){gzip->checksum, gzip->size}, sizeof(struct trailer));
}
