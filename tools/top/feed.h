/* Turns what threads write to a pool into a row of small logs in memory. In each, a track reaches
 * from the last record of its part before to its newest record, with the calls that are open at
 * those two times clipped. So the times of the parts add up to those of one long log. */
#ifndef TOOLS_TOP_FEED_H
#define TOOLS_TOP_FEED_H

#include "fdr/pool/walk.h"

/* `reader` takes over each part's descriptor. With `min-duration`, a thread may `take_back` its
 * newest entries. */
void feed_start(struct pool *pool, bool takes_back, void (*reader)(int fd));

/* For drain.take. Ends the part if it has grown large. */
void feed_take(const struct pool_piece *piece, bool is_sealed);

/* Goes before a look at all that the pool holds. */
void feed_note_gone_processes(void);

/* Goes before the last look. No thread takes anything back any more. */
void feed_expect_end(void);

/* Goes after a look. */
void feed_finish_part(void);

/* Goes after the last look. Open calls last until `end_ticks`. */
void feed_end(uint64_t end_ticks);

#endif
