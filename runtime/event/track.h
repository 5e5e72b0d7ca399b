/* A track is one line of nested calls: a thread, or a fiber or vfork child that runs on one. It has
 * a shadow stack, and a segment of the pool to write to. docs/guarantees.md has the protocol. */
#ifndef RUNTIME_EVENT_TRACK_H
#define RUNTIME_EVENT_TRACK_H

#include "fdr/pool/chunks.h"
#include "runtime/event/process.h"

/* An open call or scope. */
struct frame {
    uint64_t key;   /* Its place on the real stack; smaller is deeper. A scope has its parent's. */
    uint64_t start; /* Ticks. */
    _Atomic uint32_t id; /* 0 above the top. Read by tracks_for_each_open_id(). */
    uint32_t from, to;   /* Where its entry stands in the segment that was current then. */
    uint32_t scope;      /* 0 for a call; for a scope, how many are open with it, or SCOPE_ENDED. */
};

/* Set in an id so that the call's exit takes the slow way. */
#define FRAME_ENDS_A_SCOPE (1U << 31)
#define SCOPE_ENDED UINT32_MAX

static inline uint32_t frame_id(const struct frame *frame)
{
    return PEEK(frame->id) & ~FRAME_ENDS_A_SCOPE;
}

/* A chunk that an event, interrupted by a signal, may still write to. */
struct pin {
    struct session *_Atomic session;
    struct pool_chunk *chunk;
    uint32_t level;
};

enum { TRACK_PINS = 2 };
enum track_state { TRACK_FREE, TRACK_RUNNING, TRACK_PARKED };

/* Tracks are reused and never unmapped, so any thread may look at any. */
struct track {
    /* What the hot path uses. Only the slow path changes the first three. */
    struct pool_segment *volatile segment; /* Or `stub`. */
    volatile uint32_t level;               /* The nesting of events that may write to it. */
    volatile uint32_t epoch;
    struct frame *_Atomic frames; /* frames[0] is a floor, shallower than any call. */
    uint64_t stack_top;
    volatile uint64_t unrecorded_below; /* The top frame's key or 0; every step clears it. */
    uint32_t capacity;
    uint32_t cpu;
    uint32_t exit_room;
    uint32_t scopes; /* Begun and not ended, whether recorded or not. */
    int32_t until_sample;
    uint64_t retry_ticks; /* While starved of chunks: when to ask again. */
    uint32_t lost_calls;  /* Not yet noted among its records. */
    _Atomic uint64_t *lost_total;

    _Atomic uint32_t state;
    _Atomic uint32_t tenancy; /* Rises when it is freed. */
    _Atomic bool busy;        /* A lock, held on the slow path. */
    bool starved;
    struct session *_Atomic session; /* Keeps that session's pool mapped. */
    struct pool_chunk *chunk;
    struct pool_segment *finished; /* The chunk's last segment, while `segment` is the stub. */
    uint64_t finished_ticks;
    uint64_t renamed_after; /* When to read the thread's name again. */
    uint32_t logged_depth;  /* The depth at its end. */
    uint32_t sequence, chunk_count;
    uint32_t chunk_total; /* Of the pool. */
    uint64_t fired_since; /* The start of its slow call that waits to be saved. */
    struct fdr_thread identity;
    bool is_fiber;
    const struct self *runner;              /* The thread that ran it last; fibers may move. */
    struct track *_Atomic *slot;            /* A fiber's place among the others. */
    uint64_t other_stack, other_stack_size; /* The alternate signal stack, as a range of keys. */
    struct pin pins[TRACK_PINS];
    struct track *next;

    /* A segment with no room, which holds the depth while there is no real one. */
    _Alignas(struct pool_segment) char stub[sizeof(struct pool_segment)];
};

/* Kept small: it takes static TLS, of which a library that is loaded late finds little. */
struct self {
    struct track *volatile track; /* `current`, or no_track to send every event the slow way. */
    volatile uint32_t level;      /* Events in progress: above 1 in a signal handler. */
    volatile bool muted;          /* Luge's own work is running, and is not recorded. */
    bool ending;                  /* The thread's destructors are running. */
    uint8_t
        vforked;   /* For this many events, a vfork child may be running on this thread's memory. */
    bool on_fiber; /* The stack is not the thread's own. */
    bool in_control; /* It holds the control lock. */
    bool forking;
    bool unasked;    /* The program did not call for what Luge is doing now. */
    bool is_service; /* It is a thread of ours. */
    const volatile uint32_t *cpu;
    struct track *current, *home, *vfork_child, *idle_fiber;
    /* Where the home track left off, for calls that come after its release. */
    uint32_t epoch, serial, sequence;
};

extern HIDDEN _Thread_local struct self self __attribute__((tls_model("initial-exec")));
extern HIDDEN struct track no_track;

static inline struct pool_segment *track_stub(struct track *track)
{
    return (struct pool_segment *)track->stub;
}

static inline uint32_t track_depth(const struct track *track)
{
    return progress_depth(PEEK(track->segment->progress));
}

/* Other stacks, above the thread's or below it, count as deeper than all of it. */
static inline uint64_t track_key(const struct track *track, uintptr_t frame)
{
    return frame - track->stack_top;
}

static inline void track_show_current(void)
{
    self.track = self.current && !self.ending && !self.vforked ? self.current : &no_track;
}

static inline void track_lose_call(struct track *track)
{
    track->lost_calls++;
    (*track->lost_total)++;
}

/* Context: once, on the thread that loads the library. */
void tracks_start(void);

/* Sets self.cpu, and arranges for the thread's end to be seen. Async-signal-safe. */
void track_meet_thread(void);

/* Context for these: within own_work(). */

/* The track that this thread's events go to; NULL without memory. */
struct track *track_current(void);

/* A free track, now running; NULL without memory. */
struct track *track_new(void);

/* Locks the track and ties it to the session in progress. Returns that, or NULL if there is none.
 */
struct session *track_lock(struct track *track);
void track_unlock(struct track *track);

/* Ends its open calls as abandoned, and frees it. */
void track_release(struct track *track);

/* Makes room for one more frame. */
bool track_grow(struct track *track, uint32_t depth);

/* Context for these: the control lock. */

/* The list is never shortened. */
struct track *tracks_first(void);
#define FOR_EACH_TRACK(track) \
    for (struct track * (track) = tracks_first(); track; (track) = (track)->next)
void tracks_for_each_open_id(void (*visit)(uint32_t id));
/* Gives running threads' segments the names that the threads have now. */
void tracks_refresh_names(void);
/* In a forked child, where only the calling thread is left. */
void tracks_forget_all(void);

#endif
