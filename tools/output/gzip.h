/* One gzip stream from pieces that are compressed apart, on any threads. Perfetto and browsers
 * refuse a file of several streams. All zero is a stream that has not started. */
#ifndef TOOLS_OUTPUT_GZIP_H
#define TOOLS_OUTPUT_GZIP_H

#include "tools/base/text.h"

struct gzip {
    bool started;
    uint32_t checksum, size;
};

/* Replaces the text by a piece. */
void gzip_pack(struct text *text);

/* Turns the piece into the stream's next bytes. */
void gzip_join(struct gzip *gzip, struct text *piece);

/* Puts the stream's last bytes in an empty text. */
void gzip_end(struct gzip *gzip, struct text *text);

#endif
