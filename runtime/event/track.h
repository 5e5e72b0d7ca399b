/* A track is one line of nested calls: a thread, or a fiber or vfork child that runs on one. It has
 * a shadow stack, and a segment of the pool to write to. docs/protocol.md has the protocol. */
#ifndef RUNTIME_EVENT_TRACK_H
#define RUNTIME_EVENT_TRACK_H

#include "runtime/event/sink.h"
#include "runtime/os/memory.h"

#include <sys/queue.h>

/* An event at most this far below the top frame is taken to be on the same stack. */
enum { NEAR_BYTES = 2048 };

/* An open call or scope. */
struct frame {
    uint64_t key;   /* Its place on the real stack; smaller is deeper. A scope has its parent's. */
    uint64_t start; /* Ticks; if its entry is untimed, those of the last timed record. */
    _Atomic uint32_t id; /* 0 above the top. Read by tracks_for_each_open_id(). */
    uint32_t scope;      /* 0 for a call; for a scope, how many are open with it, or as below. */
    uint32_t from, to;   /* Where its entry stands in the segment that was current then. */
};

/* Any of these in an id keeps the call's exit from the usual step. chain.h has the last three. */
#define FRAME_ENDS_A_SCOPE (1U << 31)
#define FRAME_SAMPLED (1U << 23) /* Both its ends are timed, and fast_judge() wants it. */
#define FRAME_JUMPED (1U << 30)  /* It has made its tail call, and the target has ended. */
#define FRAME_AWAITED (1U << 29) /* Its own entry sled is still to come. */
enum { FRAME_LINKS_SHIFT = 24, FRAME_LINKS_MASK = 31 }; /* How many jumps have led to it. */
#define SCOPE_ENDED UINT32_MAX
#define SCOPE_OVERDUE (UINT32_MAX - 1) /* A block's scope that has ended out of order. */
#define SCOPE_OF_BLOCK (1U << 31)      /* From here up, numbers tell the scopes of blocks apart. */

static inline uint32_t frame_id(const struct frame *frame)
{
    return PEEK(frame->id) % ID_LIMIT;
}

static inline uint32_t frame_links(const struct frame *frame)
{
    return PEEK(frame->id) >> FRAME_LINKS_SHIFT & FRAME_LINKS_MASK;
}

/* As a segment lists it, when `top` is the innermost frame. */
static inline uint32_t frame_open_id(const struct frame *frame, const struct frame *top)
{
    bool has_jumped = PEEK(frame->id) & FRAME_JUMPED || (frame < top && frame_links(frame + 1));
    return frame_id(frame) | (has_jumped ? OPEN_ID_JUMPED : 0);
}

/* A chunk that an event, interrupted by a signal, may still write to. */
struct pin {
    struct sink *_Atomic sink;
    struct pool_chunk *chunk;
    uint32_t level, epoch;
};

enum { TRACK_PINS = 2 };
enum track_state { TRACK_FREE, TRACK_RUNNING, TRACK_PARKED };

/* An address by which a parked track is found. */
struct stack_mark {
    LIST_ENTRY(stack_mark) in_bucket;
    uintptr_t address;
    struct track *track; /* NULL while the mark is not in use. */
};

TAILQ_HEAD(track_list, track);

/* What happened in a gap. Times are ticks. */
struct waits {
    uint64_t preempted, blocked;
    uint32_t preemptions, blocks, faults, major_faults;
};

/* Tracks are reused and never unmapped, so any thread may look at any. */
struct track {
    /* What the hot path uses. Only the slow path changes the first three. */
    struct pool_segment *volatile segment; /* Or `stub`. */
    volatile uint32_t level;               /* The nesting of events that may write to it. */
    volatile uint32_t epoch;
    struct frame *_Atomic frames; /* frames[0] is a floor, just above the outermost call. */
    uint64_t stack_top;
    volatile uint64_t unrecorded_below; /* The top frame's key or 0; every step clears it. */
    uint64_t near;                      /* NEAR_BYTES, or 0 while its stack holds others. */
    volatile uint32_t lean_end;         /* The lean step may write below this offset. */
    int32_t sample_at;                  /* The event at this offset, or past it, is a sample. */
    uint64_t deadline;                  /* An event after this time looks for a wait. */
    uint64_t full_progress;             /* The capacity, as a segment's progress. */
    uint32_t capacity;
    uint32_t cpu;
    uint32_t exit_room;
    uint32_t scopes;      /* Begun and not ended, whether recorded or not. */
    uint64_t retry_ticks; /* While starved of chunks: when to ask again. */
    uint32_t lost_calls;  /* Not yet noted among its records. */
    _Atomic uint64_t *lost_total;

    _Atomic uint32_t state;
    spin_lock lock; /* Held on the slow path. */
    bool starved;
    bool writes_little;          /* It has filled no chunk since it began or was idle. */
    _Atomic bool may_be_in_step; /* A signal handler has switched away from its stack. */
    struct sink *_Atomic sink;   /* Keeps that sink's pool mapped. */
    struct pool_chunk *chunk;
    struct pool_segment *finished; /* The chunk's last segment, while `segment` is the stub. */
    struct pool_segment *paused;   /* Its last segment, while it is idle. */
    uint64_t finished_ticks;
    uint64_t exit_ticks;    /* The time of the exit that the slow path is writing; or 0. */
    uint64_t owed_ticks;    /* The time of the first exit that found no chunk; or 0. */
    uint64_t renamed_after; /* When to read the thread's name again. */
    uint32_t logged_depth;  /* The depth at its end. */
    uint32_t sequence, chunk_count;
    uint64_t fired_since;   /* The start of its slow call that waits to be saved. */
    uint64_t watched_start; /* That of the watched call that was open at its last seal. */
    struct slow_children *slow_children; /* Of the watched call that is open; see trigger.c. */
    struct fdr_thread identity;
    bool is_fiber; /* Or a lane, which holds spans. */
    bool is_lane;
    struct self *_Atomic runner;    /* The thread that ran it last; fibers may move. */
    int32_t runner_tid, noted_tid;  /* A fiber's records say which thread that is. */
    uint64_t lowest_key;            /* Its stack is known to reach down to here, */
    uintptr_t stack_base;           /* and its first frame to have this address. */
    uint64_t inner_low, inner_high; /* Fibers' stacks within a thread's lie between these keys. */
    uint64_t ended_below; /* For the next event: the calls below this key have left the stack. */

    /* These belong to timing/ and slow/timing/. */
    struct fast *fast;                     /* Its sink's. */
    uint32_t untimed_from;                 /* A timed record stands here, near the end. */
    uint32_t proved_short;                 /* A function that the slow path is to let go untimed. */
    uint32_t earlier_pages, pages_counted; /* See track_pages_written(). */
    uint64_t slow_path_end, reviewed_until;
    uint64_t excused_until; /* Calls that were open then are long through no fault of theirs. */
    struct waits deferred;  /* Under `min-duration`: measured, and not yet noted. */
    uint64_t deferred_until;
    uint64_t parked_ticks;
    bool was_parked;

    /* This belongs to slow/missed_calls.c and slow/timing/dropped.c. */
    struct {
        uint64_t last, switch_start, on_since;
        _Atomic uint8_t tries; /* For so many events, it looks for calls that it lacks. */
        bool is_chosen;
    } search;

    /* These belong to stacks/fibers.c. */
    struct stack_mark top_mark, base_mark;
    uint32_t top_function;
    bool top_is_call;
    struct track_list *list;
    TAILQ_ENTRY(track) in_list;

    uint64_t other_stack, other_stack_size; /* The alternate signal stack, as a range of keys. */
    struct pin pins[TRACK_PINS];
    struct track *next, *next_free;

    /* A segment with no room, which holds the depth while there is no real one. */
    _Alignas(struct pool_segment) char stub[sizeof(struct pool_segment)];
};

/* What the kernel had counted of a thread at the last look. */
struct thread_usage {
    uint64_t ticks, cpu_ns, counted_ticks;
    struct usage_counts {
        uint32_t blocks, preemptions, faults, major_faults;
    } counts;
    uint32_t epoch;
    uint32_t cost, rest;  /* Ticks: what the last look took, and the least time until the next. */
    uint8_t closer_looks; /* How often the bound of a gap is halved. */
    bool is_refused;
};

/* Kept small: it takes static TLS, of which a library that is loaded late finds little. */
struct self {
    struct track *volatile track; /* `current`, or no_track to send every event the slow way. */
    volatile uint32_t level;      /* Events in progress: above 1 in a signal handler. */
    volatile bool muted;          /* Luge's own work is running, and is not recorded. */
    const volatile uint32_t *cpu;
    /* For the lean step: copies that hold while the track's `lean_end` is set. */
    uint64_t progress;
    struct pool_segment *segment;
    struct frame *frames;
    uint64_t early_ticks; /* What it read for an event that it left to C; or 0. */
    uint32_t run_end;     /* Records from this offset on are timed. */

    bool ending;       /* The thread's destructors are running. */
    uint8_t vforked;   /* For this many events, a vfork child may be running on its memory. */
    bool is_in_fork;   /* Between fork's handlers, where a patched C library makes events. */
    bool has_switched; /* swapcontext() has run since the last event. */
    bool is_in_init; /* A library's _init() has called us. A walk would take it for a stack's start.
                      */
    struct track *current, *home, *vfork_child, *idle_fiber;
    /* Where the home track left off, for calls that come after its release. */
    uint32_t epoch, serial, sequence;
    int32_t tid;
    uint32_t last_block_scope;
    struct thread_usage usage;
};

extern HIDDEN THREAD_LOCAL struct self self;
extern HIDDEN struct track no_track;

static inline struct pool_segment *track_stub(struct track *track)
{
    return (struct pool_segment *)track->stub;
}

static inline uint32_t track_depth(const struct track *track)
{
    return progress_depth(PEEK(track->segment->progress));
}

static inline struct frame *track_top(const struct track *track)
{
    return PEEK(track->frames) + track_depth(track);
}

/* How many pages of the pool its records have reached. The count wraps. */
static inline uint32_t track_pages_written(struct track *track)
{
    const struct pool_segment *segment = track->segment;
    uintptr_t start = (uintptr_t)segment % SMALLEST_PAGE;
    uint32_t end = progress_end(PEEK(segment->progress));
    return track->earlier_pages + (end ? (uint32_t)(start + end) / SMALLEST_PAGE + !start : 0);
}

/* Other stacks, above the thread's or below it, count as deeper than all of it. */
static inline uint64_t track_key(const struct track *track, uintptr_t frame)
{
    uint64_t key = frame - track->stack_top;
    __asm__("" : "+r"(key)); /* Or the compiler keeps both terms, and runs out of registers. */
    return key;
}

/* Whether a frame with this address is one of the first on the track's stack. */
static inline bool track_begins_at(const struct track *track, uintptr_t frame)
{
    return frame == track->stack_base ||
           (frame < track->stack_base &&
            PEEK(track->frames)->key - track_key(track, frame) <= NEAR_BYTES);
}

/* NULL if another thread has taken it since. */
static inline struct track *track_current(void)
{
    return self.current && self.current->runner == &self ? self.current : NULL;
}

static inline void track_show_current(void)
{
    bool is_ready =
        self.current && !self.ending && !self.vforked && !self.is_in_fork && !self.has_switched;
    self.track = is_ready ? self.current : &no_track;
    if (!is_ready || self.current == self.home)
        return;
    /* A thread that takes the track changes the two in the other order. */
    atomic_thread_fence(memory_order_seq_cst);
    if (!track_current())
        self.track = &no_track;
}

/* The next step that passes its deadline allows it again. */
static inline void track_forbid_lean(struct track *track)
{
    track->lean_end = 0;
    track->deadline = 0;
}

/* No step fits until the slow path has noted the change. */
static inline void track_set_runner(struct track *track)
{
    enum { NO_CPU = INT32_MAX };
    if (track->runner_tid != self.tid)
        track->cpu = NO_CPU;
    track->runner_tid = self.tid;
}

static inline void track_lose_call(struct track *track)
{
    track->lost_calls++;
    (*track->lost_total)++;
}

/* Context: any. */
static inline bool track_has_open_calls(const struct track *track)
{
    return PEEK(PEEK(track->frames)[1].id);
}

/* Context for these: own work. */

/* A free track, now running; NULL without memory. */
struct track *track_new(void);

/* Locks the track and ties it to the sink in use. Returns that, or NULL if there is none. */
struct sink *track_lock(struct track *track);

static inline void track_unlock(struct track *track)
{
    spin_release(&track->lock);
}

/* Adds a block that names ids, as naming_add() does, and has it apply to the open segments too. */
bool tracks_add_name(struct sink *sink, uint32_t type, void *head, size_t head_size,
                     size_t image_offset, const char *text);

/* The list is never shortened. */
struct track *tracks_first(void);
#define FOR_EACH_TRACK(track) \
    for (struct track * (track) = tracks_first(); track; (track) = (track)->next)
void tracks_for_each_open_id(void (*visit)(uint32_t id));

/* For the locks of threads that a forked child lacks. */
void tracks_unlock_after_fork(void);

/* Context for these: own work, with the track locked. */

/* Unlocks it, too. */
void track_free(struct track *track);

/* Makes room for one more frame. */
bool track_grow(struct track *track, uint32_t depth);

/* Leaves the track with the stub, at this depth. */
void track_use_stub(struct track *track, uint32_t depth);

/* Pins the track's chunk for the event that was using it. */
void track_pin(struct track *track);

/* Releases the pins of events at `level` and deeper. */
void track_unpin(struct track *track, uint32_t level);

#endif
