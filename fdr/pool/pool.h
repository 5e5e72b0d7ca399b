/* The shared memory that threads record into. It outlives them, so draining, snapshots and recovery
 * need no help from the traced program. docs/guarantees.md has the terms and the protocol.
 *
 * A pool is a header, a table of chunks, and an arena that holds the chunks' bytes and the blocks.
 * Every function here is async-signal-safe. */
#ifndef FDR_POOL_POOL_H
#define FDR_POOL_POOL_H

#include "fdr/format/write.h"
#include "fdr/protocol/options.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>
#include <sys/uio.h>

#define POOL_MAGIC "LUGERING"
enum {
    POOL_VERSION = 1,
    POOL_OWNER_SLOTS = 4096,
    POOL_MATCH_WORDS = 16,
    POOL_NAMED_KEYS = 2048,
};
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

/* A run of one thread's records within a chunk. The ids of the outermost calls open at its start
 * follow it, then the records. Offsets count from this struct. Only its thread writes it. */
struct pool_segment {
    _Atomic uint64_t progress; /* Publishes the records below its end to pool_read_chunk(). */
    uint64_t last_ticks;
    uint32_t limit;
    uint32_t records;
    _Atomic uint64_t
        final;             /* Once set, the truth: an interrupted event may still hit `progress`. */
    _Atomic uint32_t next; /* Publishes the chunk's next segment. */
    uint32_t sequence;
    uint64_t start_ticks;
    uint32_t depth;
    uint32_t listed;
    uint32_t cpu;
    uint32_t paused; /* It is finished, but no other follows it for now. */
    struct fdr_thread thread;
    uint32_t open_ids[];
};

enum chunk_state {
    CHUNK_UNUSED,
    CHUNK_CLAIMED, /* Its bytes mean nothing yet. */
    CHUNK_LIVE,
    CHUNK_SEALED,
    CHUNK_LEFT, /* Sealed by a thread that ended. A new thread may go on in it. */
    CHUNK_DRAINED,
};

/* Whoever moved `state` to CHUNK_CLAIMED or CHUNK_LIVE owns the other fields. */
struct pool_chunk {
    _Atomic uint32_t state;
    _Atomic uint32_t generation; /* Rises before the bytes are reused, as a seqlock for readers. */
    _Atomic uint32_t pins;       /* Interrupted events that may still write to it. */
    _Atomic uint32_t owner;      /* A thread's serial. */
    _Atomic uint32_t owner_slot;
    _Atomic uint32_t number;        /* Among its owner's chunks. */
    _Atomic int32_t pid;            /* For the recorder to seal it if that process dies; or 0. */
    _Atomic uint32_t claimed_after; /* The low bits of the pool's `last_stamp` then. */
    _Atomic uint64_t offset;
    _Atomic uint64_t stamp; /* The order of sealing. */
    _Atomic uint64_t sealed_ticks;
    _Atomic uint64_t overwritten_calls; /* What it held before its last reuse. */
    _Atomic uint64_t overwritten_total; /* The pool's count just after that. */
};

/* What eviction knows of a thread. One that finds no slot loses only its fair share. */
struct pool_owner {
    _Atomic uint64_t newest_number; /* Its serial, and the number of its last published chunk. */
    union {
        _Atomic uint64_t hold_since; /* The start of an open call that a trigger may want; or 0. */
        _Atomic uint64_t ended_as;   /* Once it has ended: the header's `long_lives_ended` then. */
    };
};

static inline uint64_t chunk_as_newest(const struct pool_chunk *chunk)
{
    return (uint64_t)chunk->owner << 32 | chunk->number;
}

struct pool_block {
    uint64_t older; /* The offset of the block before it, or 0. */
    uint32_t type;
    uint32_t size;
    uint8_t payload[];
};

struct pool_header {
    char magic[8];
    uint32_t version;
    _Atomic uint32_t closed; /* No chunk is handed out any more. */
    uint64_t token;
    struct pool_shape shape;

    _Atomic uint32_t clock_state;
    uint64_t creator; /* See pool_file_is_own(). */
    struct fdr_clock_block clock_origin;
    _Atomic uint64_t ticks_per_second;

    _Atomic uint64_t arena_end;
    _Atomic uint64_t backed; /* Bytes of a pool's file that the disk has promised. */
    uint64_t sized;          /* Bytes that the file has at least, promised or not. */
    _Atomic uint64_t newest_block;
    _Atomic uint32_t last_serial;
    _Atomic uint32_t last_image;
    _Atomic uint32_t live_chunks;
    _Atomic uint32_t chunks_used;

    _Atomic uint64_t hand;
    _Atomic int64_t
        favours; /* Chunks that eviction has passed over; each eviction makes up for one. */
    _Atomic uint64_t last_stamp;
    _Atomic uint64_t held_stamp;      /* The next stamp as of pool_hold_newest(); or 0. */
    _Atomic uint32_t left_chunks[30]; /* Numbers, from 1, of CHUNK_LEFT chunks with room. */
    _Atomic uint32_t long_lives_ended;
    _Atomic uint32_t live_owners; /* Unlike `live_chunks`, with threads between two chunks. */

    _Atomic uint64_t sealed_calls;
    _Atomic uint64_t lost_calls;
    _Atomic uint64_t lost_events;
    _Atomic uint64_t overwritten_calls;
    _Atomic uint64_t overwritten_until; /* Ticks. Every record since then is still here. */
    _Atomic uint64_t
        named_keys[POOL_NAMED_KEYS]; /* Of names blocks, so that processes share them. */
    _Atomic uint64_t matched_globs[POOL_MATCH_WORDS];

    _Atomic uint64_t slow_calls;                       /* That fired a trigger. */
    _Atomic uint64_t slowest_ticks[TRIGGER_FILES_MAX]; /* Of the call in each of its files. */
    _Atomic bool slow_file_written[TRIGGER_FILES_MAX];

    union {
        pthread_mutex_t recorder_alive; /* Robust: the kernel marks it when the recorder dies. */
        char same_size_on_every_cpu[64];
    };
    uint64_t recorder_pid_space;
    _Atomic uint32_t backlog;     /* Sealed chunks not yet drained. */
    _Atomic uint32_t drain_round; /* A futex that waiting threads sleep on. */
    _Atomic uint32_t stalled_round;
    _Atomic uint32_t recorder_idle; /* A futex that the recorder sleeps on. */

    struct pool_owner owners[POOL_OWNER_SLOTS];
    struct pool_chunk chunks[];
};

_Static_assert(sizeof(struct pool_header) == 91488,
               "a ring is read on other CPUs, and by later releases");

/* One process's handle. The shape is a private copy: other processes can write the header. */
struct pool {
    struct pool_header *header;
    struct pool_shape shape;
    const char *path; /* Of the file behind it, if any. The caller keeps the string. */
    dev_t device;
    ino_t inode;
};

/* `ring_size` 0 keeps everything. */
struct pool_shape pool_shape_for(uint64_t ring_size, uint32_t flags);
/* The same, with larger chunks if that leaves enough of them for many threads. */
struct pool_shape pool_shape_with_chunks(uint64_t ring_size, uint32_t flags, uint64_t wanted_size);

/* These return 0 or -errno. */
int pool_create_in_memory(struct pool *pool, struct pool_shape shape);
/* The pool keeps `fd`'s lock, but not the descriptor. Takes `reserve` bytes of disk for chunks now,
 * and the rest as it grows. */
int pool_create_in_file(struct pool *pool, struct pool_shape shape, int fd, const char *path,
                        uint64_t reserve);
/* Other processes attach by the address, which is text for this environment variable. */
#define POOL_VARIABLE "LUGE_POOL"
enum { POOL_ADDRESS_SIZE = 48 };
int pool_create_shared(struct pool *pool, struct pool_shape shape, char *address);
int pool_attach(struct pool *pool, const char *address);
/* How many processes have a shared pool attached. */
unsigned long pool_attachments(const char *address);
/* Maps a pool's file to read it. Its contents may be anything. */
int pool_open_file(struct pool *pool, int fd);

/* Whether this file is a ring that this same process made, before an exec. */
bool pool_file_is_own(const char *path);

/* Tells pid namespaces apart. */
uint64_t pool_pid_space(void);

/* Frees the memory. The header keeps its addresses, and with `keeps_chunks` so do the chunks that
 * have been used, for threads that are in the middle of an event. */
void pool_discard(struct pool *pool, bool keeps_chunks);
void pool_unmap(struct pool *pool);

/* The first process to record starts the clock; the rest get the same. */
struct fdr_clock pool_start_clock(struct pool *pool);
void pool_set_clock(struct pool *pool, struct fdr_clock clock);
/* Its rate is 0 until then. */
struct fdr_clock pool_clock(const struct pool *pool);

/* The offset of `size` fresh bytes, or 0. */
uint64_t pool_allocate(struct pool *pool, uint64_t size);

/* Maps bytes that are about to be written, in one call instead of a fault for every page. False if
 * writing them would raise SIGBUS. */
bool pool_populate(void *bytes, size_t size);

/* The address of these bytes, or NULL if they are not all in the pool. */
void *pool_at(const struct pool *pool, uint64_t offset, uint64_t size);

/* Adds a block made of the parts, for every log saved from now on. False if there is no room. */
bool pool_add_block(struct pool *pool, uint32_t type, const struct iovec *parts, size_t count);
bool pool_add_text_block(struct pool *pool, uint32_t type, const void *head, size_t head_size,
                         const char *text);

/* Blocks from the newest to the oldest. Offset 0 ends them. */
static inline uint64_t pool_newest_block(const struct pool *pool)
{
    return atomic_load_explicit(&pool->header->newest_block, memory_order_acquire);
}
const struct pool_block *pool_block_at(const struct pool *pool, uint64_t offset);

#define POOL_FOR_EACH_BLOCK(block, pool)                                                         \
    for (const struct pool_block *(block) = pool_block_at(pool, pool_newest_block(pool)); block; \
         (block) = pool_block_at(pool, (block)->older))

#endif
