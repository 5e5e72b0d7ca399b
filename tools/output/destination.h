/* Where a command's output goes. A file takes its name only when it is whole, and is compressed if
 * that ends in .gz. Any failure ends the process with a message. One may be open at a time. */
#ifndef TOOLS_OUTPUT_DESTINATION_H
#define TOOLS_OUTPUT_DESTINATION_H

#include "tools/base/text.h"
#include "tools/trace/request.h"

struct destination;

/* NULL and "-" are standard output. Refuses to overwrite a file that `inputs` reads. */
struct destination *destination_open(const char *path, const struct trace_request *inputs);

/* Writes to a descriptor that stays the caller's. */
struct destination *destination_of_fd(int fd);

/* How many columns its lines should fit: $COLUMNS or the terminal's, for standard output; else 0.
 */
size_t destination_width(const struct destination *destination);

/* Writes the text and empties it. */
void destination_write(struct destination *destination, struct text *text);

/* The same, once there is enough text to be worth a system call. */
static inline void destination_write_if_full(struct destination *destination, struct text *text)
{
    if (text->size >= 256 << 10)
        destination_write(destination, text);
}

/* Writes all of a temporary file. */
void destination_copy(struct destination *destination, int fd);

/* destination_write() in two steps: any number of threads may pack, which compresses if need be. */
void destination_pack(struct destination *destination, struct text *text);
void destination_write_packed(struct destination *destination, struct text *text);

/* Returns how many bytes were written, before compression. */
uint64_t destination_close(struct destination *destination);

#endif
