/* Where `luge top` stands in each thread or fiber. A track is forgotten as soon as there is nothing
 * to remember, so a server that starts threads and workers for days takes no more memory. */
#ifndef TOOLS_TOP_TRACKS_H
#define TOOLS_TOP_TRACKS_H

#include "fdr/pool/walk.h"

/* What the earlier parts have shown of a call that has not ended. */
struct open_call {
    uint64_t ns;
    uint16_t flags;
};

struct track {
    /* feed.c's. */
    struct pool_segment *segment; /* A copy of the head of the one that was read last, */
    uint32_t offset;              /* how many bytes of its records, */
    uint64_t ticks;               /* and the time there. */
    uint32_t *open_ids;           /* Outermost first. */
    uint32_t depth, id_room;
    bool is_sealed; /* Nothing that has been read will be offered again. */
    bool is_in_part;
    bool process_is_gone;
    bool is_over; /* Its open calls end with this part. */

    /* feed.c sets it to how many of the part's first calls go on from earlier parts. */
    uint32_t resumed;

    /* tally.c's. By depth. */
    struct open_call *open_calls;
    size_t open_call_count;
};

struct tracks {
    struct track *items;
    size_t count;
};

extern struct tracks tracks;

/* NULL if there is none. Pointers last until the next of the two below. */
struct track *track_of(uint32_t serial);

struct track *track_add(uint32_t serial);

void tracks_forget_if(bool (*is_done)(const struct track *track));

#endif
