/* The bytes of a pool: a header, a table of chunks, and an arena that holds the chunks' bytes and
 * the blocks. docs/protocol.md has the terms. Every process of a recording can write all of it. */
#ifndef FDR_POOL_LAYOUT_H
#define FDR_POOL_LAYOUT_H

#include "fdr/format/write.h"

#include <stdatomic.h>

#define POOL_MAGIC "LUGERING"
enum { POOL_VERSION = 2 };
enum { POOL_CHUNK_MIN = 4 << 10, POOL_CHUNK_MAX = 256 << 10 };

enum pool_flags {
    POOL_WRAPS = 1,   /* Old chunks stay as history until their turn comes again. */
    POOL_DRAINED = 2, /* A recorder copies each chunk out before it is used again. */
};

struct pool_shape {
    uint32_t flags;
    uint32_t chunk_size;
    uint32_t chunk_count;
    uint32_t arena_start;
    uint64_t capacity; /* Address space; only what is used takes memory. */
};

/* A segment's progress is one word, so that one store commits an event. */
#define PROGRESS_CALL (1ULL << 20)
#define PROGRESS_DEPTH (1ULL << 40)
enum { PROGRESS_DEPTH_MAX = (1 << 24) - 1 };

static inline uint32_t progress_end(uint64_t progress)
{
    return progress % PROGRESS_CALL;
}

static inline uint32_t progress_calls(uint64_t progress)
{
    return (uint32_t)(progress % PROGRESS_DEPTH / PROGRESS_CALL);
}

static inline uint32_t progress_depth(uint64_t progress)
{
    return (uint32_t)(progress / PROGRESS_DEPTH);
}

/* A run of one track's records within a chunk. The ids of the outermost calls open at its start
 * follow it, then the records. Offsets count from this struct. */
struct pool_segment {
    _Atomic uint64_t progress; /* Publishes the records below its end to pool_walk_next(). */
    uint64_t last_ticks;
    uint32_t limit;
    uint32_t records;
    _Atomic uint64_t final; /* Once set, it overrides `progress`, which may still change. */
    _Atomic uint32_t next;  /* Publishes the chunk's next segment. */
    uint32_t sequence;
    uint64_t start_ticks;
    uint32_t depth;
    uint32_t listed;
    uint32_t cpu;
    uint32_t paused : 1;      /* No other follows it, until `progress` is set to 0. */
    uint32_t is_nested : 1;   /* Its process is in another pid namespace than the recorder. */
    uint32_t lacks_waits : 6; /* Its thread may not ask the kernel for them. */
    uint32_t naming : 24;     /* Says what its ids mean; see naming.h. */
    struct fdr_thread thread;
    uint32_t open_ids[];
};

/* Set in one of the open ids if that call has made its tail call. */
#define OPEN_ID_JUMPED (1U << 31)

enum chunk_state { CHUNK_UNUSED, CHUNK_HELD, CHUNK_SEALED, CHUNK_DRAINED };

/* One word, so that at any instant a chunk has a holder whose death frees it. */
union chunk_status {
    uint64_t word;
    struct {
        uint8_t state;
        uint32_t turn : 24; /* Rises with each change, so that a late one fails. */
        uint32_t holder;    /* The image of the process that holds it, or held it last. */
    };
};

/* One word, so that a chunk's calls are either readable or counted as overwritten. */
union chunk_reuse {
    uint64_t word;
    struct {
        uint64_t generation : 16;
        uint64_t overwritten_calls : 48; /* In all its generations. */
    };
};

/* Where a walk to the chunk's last segment may start. */
union chunk_tail {
    uint64_t word;
    struct {
        uint32_t offset;
        uint32_t calls_before;
    };
};

/* Its holder writes the other fields. */
struct pool_chunk {
    _Atomic uint64_t status;
    _Atomic uint64_t reuse;
    _Atomic uint64_t tail;
    _Atomic uint64_t offset;
    _Atomic uint64_t stamp; /* The order of sealing. */
    _Atomic uint64_t sealed_ticks;
    _Atomic uint32_t filled;        /* Its bytes are valid while this is its generation plus 1. */
    _Atomic uint32_t pins;          /* Interrupted events that may still write to it. */
    _Atomic uint32_t pinned_for;    /* The number of a snapshot that reads from it. */
    _Atomic uint32_t track;         /* The serial of the last that wrote to it. */
    _Atomic uint32_t number;        /* Among that track's chunks. */
    _Atomic uint32_t claimed_after; /* The low bits of `last_stamp` then. */
    _Atomic uint32_t sealed_at;     /* The low bits of the eviction cursor then. */
    _Atomic uint16_t share;         /* Its track's place in the eviction section. */
    _Atomic bool has_last_calls;    /* Some track ended or went idle in it. */
};

struct pool_block {
    uint64_t older; /* The offset of the block before it, or 0. */
    uint32_t type;
    uint32_t size;
    uint8_t payload[];
};

/* The sections of the header. Each is named after the file that has its logic. */

enum { POOL_ANCHORS = 128 };

struct clock_section {
    _Atomic uint32_t state;
    _Atomic uint32_t anchor_count;
    struct fdr_clock_block origin;
    uint64_t origin_raw_ns;
    _Atomic uint64_t ticks_per_second;
    _Atomic int64_t correction;
    _Atomic uint64_t anchored_at;
    struct pool_anchor {
        struct fdr_clock_block instant;
        _Atomic uint64_t check; /* Tells whether `instant` is whole. */
    } anchors[POOL_ANCHORS];
};

struct arena_section {
    _Atomic uint64_t end;
    _Atomic uint64_t backed; /* Bytes of the file that the disk has promised. */
    uint64_t sized;          /* Bytes that the file has at least, promised or not. */
};

enum { POOL_KNOWN_BLOCKS = 4096 };

struct blocks_section {
    _Atomic uint64_t newest;
    _Atomic uint32_t last_naming;
    _Atomic uint64_t known[POOL_KNOWN_BLOCKS]; /* Offsets of blocks, placed by their keys. */
};

enum { POOL_MEMBERS = 8192 };

struct pool_member {
    _Atomic uint64_t identity; /* A union member_identity; 0 for a free place. */
    _Atomic uint32_t order;    /* The last that it has followed; 0 if it follows none. */
    _Atomic int32_t result;
};

struct members_section {
    uint64_t pid_space; /* Of the pool's creator. */
    _Atomic uint32_t last_image;
    _Atomic uint32_t last_serial;
    _Atomic uint64_t next_search; /* Ticks. */
    struct pool_member places[POOL_MEMBERS];
};

enum { POOL_OFFERS = 1024 };

struct chunks_section {
    _Alignas(64) _Atomic uint32_t used;
    _Atomic int32_t held;    /* A guide: a kill may leave it wrong until the next search. */
    _Atomic int32_t backlog; /* Sealed and not yet drained. A guide, too. */
    _Atomic uint32_t first_drained;
    _Atomic uint64_t last_stamp;
    _Atomic uint64_t overwritten_until; /* Ticks. Every record since then is still here. */
    _Atomic uint64_t lost_calls;
    _Atomic uint64_t lost_events;
    _Atomic uint32_t offer_count;
    _Atomic uint32_t offers[POOL_OFFERS]; /* Numbers, from 1, of sealed chunks with room left. */
};

/* What eviction knows of a track. One that finds no place loses only its share of the ring. */
struct pool_share {
    _Atomic uint64_t newest; /* Its serial, and the number of its last published chunk. */
    union {
        _Atomic uint64_t watched_since; /* The start of an open call that a trigger may want. */
        _Atomic uint64_t ended_as;      /* Once it has ended: `long_tracks_ended` then. */
    };
    _Atomic uint32_t image;
    /* The low bits of the numbers of the chunks in which that call began, and the newest watched
     * one. They differ while the first waits to be saved. */
    _Atomic uint16_t watched_from, newest_watched_from;
};

enum { POOL_SHARES = 1024 };
enum hold_reason { HOLD_FOR_SLOW_CALL, HOLD_FOR_SNAPSHOT, HOLD_REASONS };

struct eviction_section {
    _Alignas(64) _Atomic uint64_t cursor;
    _Atomic int64_t watched_debt, last_calls_debt;
    _Atomic uint32_t long_tracks_ended;
    _Atomic uint32_t last_snapshot;
    _Atomic uint64_t snapshot;            /* Its taker's image and its number; or 0. */
    _Atomic uint64_t holds[HOLD_REASONS]; /* The next stamp as of pool_hold_newest(); or 0. */
    struct pool_share shares[POOL_SHARES];
};

struct recorder_section {
    _Alignas(64) _Atomic uint32_t tid; /* 0 if there is none. The kernel marks it at its death. */
    _Atomic uint32_t closed;           /* The recording has ended. */
    _Atomic uint32_t asleep;           /* A futex that the recorder sleeps on. */
    _Atomic uint32_t round;            /* A futex that rises while the recorder works. */
    _Atomic uint32_t stalled_round;
    _Atomic uint32_t wants_search; /* For processes that have died. */
    int32_t starter;               /* The pid of the process that began the recording; or 0. */
    _Atomic uint32_t starter_ended_in_order;
};

struct ring_file_section {
    uint64_t token; /* Tells this ring from a later one of the same name. */
    _Atomic uint64_t output_inode, output_size; /* The file that stands for it. */
    _Atomic uint64_t is_saved;                  /* That file is a log of all that the ring holds. */
};

/* These belong to fdr/protocol/. */

enum { POOL_QUESTIONS = 32 };

struct pool_question {
    _Atomic uint64_t status; /* The asker's image, and how far it has come; or 0. */
    _Atomic uint32_t kind;
    _Atomic uint64_t argument;
    _Atomic int64_t answer;
};

struct questions_section {
    _Atomic uint32_t asked, answered; /* Futexes. */
    struct pool_question places[POOL_QUESTIONS];
};

enum { POOL_GLOB_WORDS = 16, POOL_NAMES_SIZE = 2048 };

struct orders_section {
    _Atomic uint32_t bell;    /* A futex. */
    _Atomic uint32_t last;    /* The number of the newest order. */
    _Atomic uint32_t version; /* Of the list. Rises after each change. */
    struct order_list {
        _Atomic uint64_t offset, size, room;
    } lists[2];                                /* The version's low bit tells the current one. */
    _Atomic uint64_t matched[POOL_GLOB_WORDS]; /* Of the newest order's globs. */
    _Atomic uint32_t reporter;                 /* The image that fills in the report. */
    struct function_report {
        uint32_t functions, on, throttled;
        char names[POOL_NAMES_SIZE]; /* Of all that is on, if they fit. */
    } report;
};

struct slow_calls_section {
    _Atomic uint64_t count;
    _Atomic uint32_t queued; /* A futex. */
    _Atomic uint32_t handled;
    _Atomic uint64_t places; /* The offset of their table, if a recorder saves them. */
};

/* What went into a log. */
struct log_totals {
    struct fdr_summary_block summary;
    uint64_t calls;
    uint64_t threads, fibers, lanes;
    uint64_t bytes;
};

static inline bool log_has_records(const struct log_totals *totals)
{
    return totals->threads || totals->fibers || totals->lanes;
}

enum { POOL_TRIGGERS = 64 };

struct outcome_section {
    _Atomic uint64_t matched[POOL_GLOB_WORDS]; /* Of the options' globs. */
    _Atomic uint64_t called_triggers;          /* Bit N: a call that trigger N watches has ended. */
    _Atomic uint64_t shared_triggers; /* It shares a function with one that gets the calls. */
    _Atomic uint32_t slow_files, failed_slow_files;
    _Atomic int32_t slow_file_error;
    _Atomic bool ends_unseen[POOL_TRIGGERS]; /* A watched call has jumped to untraced code. */
    struct log_totals totals;
};

struct pool_header {
    char magic[8];
    uint32_t version;
    struct pool_shape shape;
    struct clock_section clock;
    struct arena_section arena;
    struct ring_file_section ring_file;
    struct recorder_section recorder;
    struct outcome_section outcome;
    struct questions_section questions;
    struct orders_section orders;
    struct chunks_section chunks;
    struct eviction_section eviction;
    struct blocks_section blocks;
    struct members_section members;
    struct slow_calls_section slow_calls;
    struct pool_chunk table[];
};

_Static_assert(sizeof(union chunk_status) == 8, "it changes in one step");
_Static_assert(sizeof(struct pool_segment) == 96 && sizeof(struct pool_chunk) == 80,
               "a ring is read on other CPUs, and by later releases");

#endif
