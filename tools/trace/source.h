/* The inside of a trace; for the files of tools/trace/ only.
 *
 * A call's end must be known where it starts, with little memory and on all cores. So each thread
 * is divided into slices, which are matched twice. The first time, the survey, keeps only the
 * edges: entries and exits whose partner lies outside the slice. Stitching pairs the edges. After
 * that any slice can be matched alone, and gives its calls complete. */
#ifndef TOOLS_TRACE_SOURCE_H
#define TOOLS_TRACE_SOURCE_H

#include "fdr/read/log.h"
#include "tools/base/table.h"
#include "tools/trace/calls/edge_store.h"
#include "tools/trace/functions/catalog.h"
#include "tools/trace/trace.h"

/* Turns ticks into a log's own time, which has the trace's unit but not its origin. */
struct tick_scale {
    uint64_t whole, fraction;
};

#define LOG_TIME_MAX (1ULL << 62)

/* The time of tick 0. An orphan may start a step earlier, and 0 stands for no time at all. */
enum { LOG_TIME_MIN = 2 };

static inline uint64_t time_of(struct tick_scale scale, uint64_t ticks)
{
    uint64_t time = ticks * scale.whole + (uint64_t)((__uint128_t)ticks * scale.fraction >> 64);
    return time % LOG_TIME_MAX + LOG_TIME_MIN; /* Bounded, so that sums do not wrap. */
}

struct span {
    uint64_t start, end;
};

static inline uint64_t clamp_to(struct span span, uint64_t time)
{
    time = time < span.start ? span.start : time;
    return time > span.end ? span.end : time;
}

/* How much of `span` lies in the window. */
static inline uint64_t time_within(struct span window, struct span span)
{
    return clamp_to(window, span.end) - clamp_to(window, span.start);
}

/* What a call's children inherit: their depth among the calls that the cuts keep, and whether they
 * lie under a function of --under or of --drop. */
struct cut_level {
    uint32_t depth : 30;
    uint32_t under : 1, dropped : 1;
};

enum edge_kind {
    EDGE_ENTRY,
    EDGE_EXIT,
    EDGE_ORPHAN, /* An exit whose entry lies before the log. It stands for its call. */
};

/* What a call gets from the records inside it, and not from its own. */
enum { FLAGS_FROM_WITHIN = CALL_ESTIMATED_SELF | CALL_HOLDS_STALL };

struct edge {
    uint64_t time;
    union {
        /* From the survey. */
        struct {
            uint64_t closed; /* Time in the calls that began and ended since the last edge. */
            uint32_t steps;  /* Records with a time, from the slice's start through this one. */
        };
        /* From stitching, for the edge that stands for a call. */
        struct {
            uint64_t self;
            union {
                uint64_t end;
                struct edge_rest *rest; /* With CALL_HAS_EXTRA. */
            };
        };
    };
    uint32_t id;
    uint32_t depth;         /* Calls open after an exit, or before an entry. */
    struct cut_level level; /* After an exit. */
    uint8_t kind;
    uint8_t outer_flags; /* For the call that is innermost before it. */
    uint16_t flags;
};

struct edge_rest {
    uint64_t end;
    struct call_extra extra;
};

static inline uint64_t end_of_edge(const struct edge *edge)
{
    return edge->flags & CALL_HAS_EXTRA ? edge->rest->end : edge->end;
}

/* What the call that is innermost before an edge got since the last one. Most get nothing. */
struct share {
    size_t edge; /* The slice's edge count for what follows the last. */
    struct call_extra extra;
};

struct slice {
    struct log_thread *thread;
    struct fdr_run *runs;
    struct edge *edges;
    struct share *shares;
    uint32_t run_count, edge_count, share_count;
    uint32_t call_count, step_count;
    uint64_t closed; /* These two as an edge's, after the last one. */
    uint8_t outer_flags;
    bool ends_measured; /* Its last record is the note of a wait. */
    struct span span;   /* Of its records; all zero if none has a time. */
    uint64_t floor;     /* The time of the thread's last record before it. */
    uint32_t depth;     /* Calls open before it. */
    struct cut_level level;
    uint8_t *kept; /* If set, a walk notes here which of its entries the cuts keep, a bit each. */
};

/* A thread of one log, whether or not the cuts keep it. */
struct log_thread {
    struct log *log;
    struct fdr_thread_id id;
    uint32_t naming_image; /* Whose ids it uses. */
    struct slice *slices;
    struct edge **orphans; /* Innermost first. */
    size_t slice_count, orphan_count;
    struct span span;
    struct span last_wait; /* Assumed, from its last record to the log's end; or all zero. */
    const struct weights *weights; /* NULL if all its records are timed. */
    const struct thread *shown;    /* Its entry in trace.threads; NULL if it is cut. */
};

static inline bool holds_last_wait(const struct slice *slice)
{
    const struct log_thread *thread = slice->thread;
    return thread->last_wait.end && slice + 1 == thread->slices + thread->slice_count;
}

static inline struct note note_of_last_wait(const struct log_thread *thread)
{
    return (struct note){.kind = NOTE_BLOCKED,
                         .time = thread->last_wait.start,
                         .length = thread->last_wait.end - thread->last_wait.start,
                         .is_estimated = true};
}

/* Links a list of payloads behind the extra's own. */
static inline void add_payloads(struct call_extra *extra, struct payload *first,
                                struct payload *last)
{
    if (!first)
        return;
    *(extra->last_payload ? &extra->last_payload->next : &extra->first_payload) = first;
    extra->last_payload = last;
}

/* What a note adds to the calls around it. */
static inline struct waits waits_of_note(const struct note *note, struct span window)
{
    uint64_t time = time_within(window, (struct span){note->time, note->time + note->length});
    uint64_t count = clamp_to(window, note->time) == note->time ? note->value : 0;
    return (struct waits){.blocked = note->kind == NOTE_BLOCKED ? time : 0,
                          .preempted = note->kind == NOTE_PREEMPTED ? time : 0,
                          .assumed = wait_is_assumed(note) ? time : 0,
                          .faults = note->kind == NOTE_FAULTS ? count : 0,
                          .major_faults = note->kind == NOTE_MAJOR_FAULTS ? count : 0};
}

/* The calls of orphans open a thread's first batch. */
static inline size_t orphans_before(const struct slice *slice)
{
    return slice == slice->thread->slices ? slice->thread->orphan_count : 0;
}

/* For an entry or an orphan, after stitching. The call's `function` is its id. */
static inline struct call call_of_edge(const struct log_thread *thread, const struct edge *edge)
{
    return (struct call){.start = edge->kind == EDGE_ORPHAN ? thread->span.start : edge->time,
                         .end = end_of_edge(edge),
                         .self = edge->self,
                         .function = edge->id,
                         .depth = edge->depth,
                         .flags = edge->flags};
}

struct log {
    const char *path; /* For messages. */
    struct fdr_log file;
    const struct fdr_summary_block *summary; /* Either may be NULL. */
    const struct fdr_clock_block *clock;
    struct fdr_clock_block *anchors; /* In order of time. */
    size_t anchor_count;
    bool ends_at_jumps; /* A call ends at its tail call, as llvm-xray has it. */
    bool has_waits;
    struct tick_scale scale;
    uint64_t modified_ns; /* The file's. */
    struct span span;     /* In its own time, as all its edges and slices are. */
    struct span window;
    uint64_t to_trace_time; /* To be added, modulo 2^64. */
    struct log_thread *threads;
    struct slice *slices;
    size_t thread_count, slice_count;
    struct edge_store edges;
    struct weights **weights;
    size_t weights_count;
    float *gap_weights;
    struct catalog *catalog;
    struct table functions; /* From function_key() to an index into trace.functions, plus 1. */
    uint64_t cut_payloads, unmatched_exits, unnamed_functions;
};

/* The part of the window that the log reaches into. */
static inline struct span window_in_trace_time(const struct log *log)
{
    return (struct span){clamp_to(log->span, log->window.start) + log->to_trace_time,
                         clamp_to(log->span, log->window.end) + log->to_trace_time};
}

static inline uint64_t frequency_of(const struct log *log)
{
    return log->file.header.ticks_per_second ? log->file.header.ticks_per_second : NS_PER_SECOND;
}

/* Lets the slice's edges leave memory. Every pass over the slices calls it, never in parallel. */
static inline void done_with_edges(const struct slice *slice)
{
    edge_store_touched(&slice->thread->log->edges,
                       slice->edge_count * sizeof *slice->edges +
                           slice->share_count * (sizeof *slice->shares + sizeof(struct edge_rest)));
}

static inline bool thread_has_waits(const struct log_thread *thread)
{
    return thread->log->has_waits &&
           !table_get(&thread->log->catalog->without_waits, thread->id.image) &&
           fdr_track_kind(thread->id.tid) != FDR_TRACK_LANE;
}

static inline uint64_t function_key(uint32_t image, uint32_t id)
{
    return (uint64_t)image << 32 | id;
}

/* An index into trace.functions. Only a file that changed since the survey has an id without one.
 */
static inline uint32_t function_of(const struct log_thread *thread, uint32_t id)
{
    uint32_t number = table_get(&thread->log->functions, function_key(thread->naming_image, id));
    return number ? number - 1 : 0;
}

struct trace_source {
    struct trace_request request;
    struct log *logs;
    size_t log_count;
    bool comes_in_parts;
    uint64_t parts_since_fit, fitted_size; /* Of the weights. */
    uint64_t units_per_second;
    uint64_t step; /* The least time between two records of a thread. */
    struct registry *registry;
    struct cuts *cuts; /* NULL if only threads are cut. */
};

/* load.c: opens a log of any format. Says why and returns false if it cannot. */
bool load_log(struct log *log, const char *path);

/* survey.c: divides the log into slices; finds their edges and the functions called. */
void divide_log(struct log *log);
void survey_log(struct trace *trace, struct log *log);

/* stitch.c */
void stitch_log(const struct trace_source *source, struct log *log);

/* budget.c: marks the functions that the budget switched, and their callers. The threads must be
 * listed, and the cuts not yet prepared. */
void read_budgets(struct trace *trace);

/* warnings.c */
__attribute__((format(printf, 3, 4))) void warn(struct trace *trace, const struct log *log,
                                                const char *format, ...);
void note_losses(struct trace *trace, const struct log *log);
void note_inexact_functions(struct trace *trace);

#endif
