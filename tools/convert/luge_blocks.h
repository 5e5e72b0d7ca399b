/* The ids and the blocks of a log that is made from a trace. A tick is a nanosecond. One image
 * without threads names every id, and all processes are forked from it. */
#ifndef TOOLS_CONVERT_LUGE_BLOCKS_H
#define TOOLS_CONVERT_LUGE_BLOCKS_H

#include "fdr/format/write.h"
#include "tools/trace/trace.h"

enum { NAMING_IMAGE = 1 };

/* The tick of the trace's time 0. llvm-xray takes a tick of 0 for none. */
#define FIRST_TICK NS_PER_SECOND

/* An id for each function; for free(). The first program keeps llvm-xray's. */
uint32_t *choose_ids(const struct trace *trace);

static inline uint32_t serial_of(const struct trace *trace, const struct thread *thread)
{
    return (uint32_t)(thread - trace->threads) + 1;
}

/* A block that is a head and a string. */
void write_text_block(struct fdr_writer *writer, uint32_t type, const void *head, size_t head_size,
                      const char *string);

void write_trigger(struct fdr_writer *writer, const struct trace *trace, const uint32_t *ids,
                   const struct trigger *trigger);

/* Names the functions that were `written`, and says what the trace's logs said of themselves and of
 * what they lack. Ends the log, and returns as fdr_write_finish() does. */
int write_last_blocks(struct fdr_writer *writer, const struct trace *trace, const uint32_t *ids,
                      const bool *written);

#endif
