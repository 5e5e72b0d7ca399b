/* The newest pieces of a recording whose log can take no more, kept in memory until its end. Of the
 * pieces that make way it keeps each entry and exit whose other half is elsewhere, so that the log
 * only lacks whole calls, and the calls around them keep their true times. */
#ifndef FDR_POOL_LOG_TAIL_H
#define FDR_POOL_LOG_TAIL_H

#include "fdr/base/scratch.h"
#include "fdr/pool/walk.h"

/* The bytes that a piece takes in a log beyond its records, at most. */
enum { PIECE_OVERHEAD = 384 };

/* All zeros is an empty one. */
struct tail {
    uint64_t room; /* In the log. The caller sets it. */
    uint64_t size;
    uint64_t dropped_calls;
    struct kept_piece *oldest, *newest;
    struct scratch by_serial; /* Pointers to struct halves. */
    uint64_t serial_end;
};

void tail_add(struct tail *tail, const struct pool_piece *piece);

/* Hands out what it holds, each track's in order, and empties itself. `take` may be NULL. A piece
 * lasts only as long as the call. */
void tail_flush(struct tail *tail, void (*take)(void *context, const struct pool_piece *piece),
                void *context);

#endif
