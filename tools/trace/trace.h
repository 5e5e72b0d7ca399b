/* The calls in one or more logs, named, merged on the wall clock and cut as the user asked. Every
 * report and output format is a consumer of trace_walk(). Times are nanoseconds from the trace's
 * start. */
#ifndef TOOLS_TRACE_TRACE_H
#define TOOLS_TRACE_TRACE_H

#include "fdr/format/records.h"
#include "tools/base/text.h"
#include "tools/names/module.h"
#include "tools/trace/request.h"
#include "tools/values/decode.h"

/* A function or a scope; one entry however many processes and logs call it. Names may hold any
 * byte but zero. */
struct function {
    const char *name;              /* For display; tells it from the trace's other functions. */
    const char *raw_name;          /* The symbol, or a stand-in where there is none. */
    const struct module *module;   /* NULL for a scope, and for an id that nothing names. */
    uint64_t address;              /* Link-time. */
    const struct symbols *symbols; /* Of the whole module, */
    uint32_t index;                /* and its place among them. */
    uint32_t id;                   /* In the first process that calls it. */
    bool is_scope;
    bool partial;       /* The budget switched it off for a while, so calls are missing. */
    bool is_untimed;    /* Some of its records may have been written without a look at the clock. */
    bool calls_partial; /* Its self time may hold calls that the budget dropped. */
    double off_share;   /* Of the trace's time, if it is partial. */
};

static inline double kept_percent(const struct function *function)
{
    return 100 * (1 - function->off_share);
}

/* Or a fiber, or a lane of spans. */
struct thread {
    const char *name, *process_name; /* Empty if the log has none. */
    int32_t pid, tid; /* A pid that an earlier log has too is raised by a multiple of 10,000,000. */
    uint64_t start, end; /* Its first and last record. */
    uint64_t call_count; /* Before cuts. */
    uint32_t log;        /* Which of the trace's logs holds it, from 0. */
    uint32_t serial;     /* Stands for it throughout a recording. */
    enum fdr_track_kind kind;
    bool has_waits; /* They were measured. If not, nothing says that its calls were running. */
};

/* Whether its log lacks them. A lane has none in any log. */
static inline bool thread_lacks_waits(const struct thread *thread)
{
    return !thread->has_waits && thread->kind != FDR_TRACK_LANE;
}

static inline const char *thread_word(const struct thread *thread)
{
    static const char *const words[] = {"thread", "fiber", "lane"};
    return words[thread->kind];
}

enum call_flags {
    CALL_CLIPPED_START = 1,    /* It began before the log or the time window. */
    CALL_CLIPPED_END = 2,      /* It was still open at their end. */
    CALL_ABANDONED = 4,        /* It never reached its exit, as after an exception. */
    CALL_LOWER_BOUND = 8,      /* It went on unseen after this end, by a tail call. */
    CALL_ESTIMATED_START = 16, /* The clock was not read there. */
    CALL_ESTIMATED_END = 32,
    CALL_ESTIMATED = CALL_ESTIMATED_START | CALL_ESTIMATED_END,
    CALL_ESTIMATED_SELF = 64, /* The time of one of its children is an estimate. */
    /* Its self time holds a stall or a wait that may belong to one of its untimed callees. */
    CALL_HOLDS_STALL = 128,
    CALL_HAS_EXTRA = 256, /* See call_extra(). */
};

struct call {
    uint64_t start, end;
    uint64_t self;       /* Outside its children, whether or not a cut hides them. */
    uint32_t function;   /* An index into trace.functions. */
    uint32_t depth;      /* From 0, among the calls that the cuts keep. */
    uint32_t first_note; /* Its arguments or its detail, in batch.notes. */
    uint16_t note_count;
    uint16_t flags;
};

/* The time that a thread spent off the CPU, and its page faults. */
struct waits {
    uint64_t blocked, preempted;
    uint64_t assumed; /* The part of `blocked` that nothing measured: a thread's last stretch. */
    uint64_t faults, major_faults; /* The first leaves out the second. */
};

static inline uint64_t waits_time(const struct waits *waits)
{
    return waits->blocked + waits->preempted;
}

static inline void waits_add(struct waits *sum, const struct waits *more)
{
    sum->blocked += more->blocked;
    sum->preempted += more->preempted;
    sum->assumed += more->assumed;
    sum->faults += more->faults;
    sum->major_faults += more->major_faults;
}

/* Some of a call's values, as the log has them. See call_values(). */
struct payload {
    struct payload *next;
    struct bytes data;
    enum fdr_payload kind;
};

/* What only some calls have. The rest of a call's time, and of its self time, was running. */
struct call_extra {
    struct waits total, self;
    struct payload *first_payload, *last_payload;
};

enum note_kind {
    NOTE_ARGUMENT, /* value; belongs to a call */
    NOTE_DETAIL,   /* data; belongs to a call */
    NOTE_MARK,     /* name, data */
    NOTE_COUNTER,  /* name, value as an int64_t */
    NOTE_CUSTOM,   /* data */
    NOTE_TYPED,    /* data, the type as value */
    NOTE_LOST,     /* value: how many calls were dropped here */
    NOTE_RUNNER,   /* value: the tid of the thread that runs this fiber, or writes these spans */
    /* These belong to the call that is open around them, but stand alone. */
    NOTE_FAULTS,       /* value: how many, shortly before */
    NOTE_MAJOR_FAULTS, /* likewise */
    NOTE_STALL,        /* length; it passed among untimed records, perhaps in a callee */
    NOTE_BLOCKED,      /* length; value: how often it lost the CPU, or 0 if the wait is assumed */
    NOTE_PREEMPTED,    /* likewise */
};

/* Anything but a call. Its bytes last as long as its batch. */
struct note {
    uint64_t time, length, value;
    struct bytes name, data;
    uint32_t cut_from;  /* The payload's size before the recorder cut it, or 0. */
    uint32_t next_call; /* The index in the batch of the first call that starts after it. */
    uint32_t depth;     /* That of a call which started here. */
    enum note_kind kind;
    bool is_estimated; /* Its place or its length is. */
    bool is_hidden;    /* A cut leaves it out, but it still counts for the calls around it. */
};

static inline bool note_stands_alone(const struct note *note)
{
    return note->kind >= NOTE_MARK;
}

static inline bool note_is_shown(const struct note *note)
{
    return note_stands_alone(note) && !note->is_hidden;
}

static inline bool note_is_wait(const struct note *note)
{
    return note->kind >= NOTE_BLOCKED;
}

static inline bool wait_is_assumed(const struct note *note)
{
    return note->kind == NOTE_BLOCKED && !note->value;
}

/* What stands in a log for a kind from NOTE_FAULTS on. */
static inline enum fdr_note format_note_of(enum note_kind kind)
{
    static const uint8_t notes[] = {FDR_NOTE_FAULTS, FDR_NOTE_MAJOR_FAULTS, FDR_NOTE_STALL,
                                    FDR_NOTE_BLOCKED, FDR_NOTE_PREEMPTED};
    return notes[kind - NOTE_FAULTS];
}

/* The calls that start in one stretch of one thread, in order of start: a call's parent is the
 * thread's last call before it with a depth lower by one, perhaps in an earlier batch. */
struct batch {
    const struct thread *thread;
    struct call *calls;
    struct note *notes;
    size_t call_count, note_count;
    const struct layouts *layouts;
    struct call_extra *extras;
    uint32_t *extra_numbers; /* By call, for those with CALL_HAS_EXTRA. */
    size_t lane;             /* Below PARALLEL_LANES. Batches in hand at one time differ in it. */
    struct text output;      /* Empty at first; carries what `prepare` makes to `take`. */
};

/* For one of the batch's own calls, not a copy. All zero if it has none. */
static inline const struct call_extra *call_extra(const struct batch *batch,
                                                  const struct call *call)
{
    static const struct call_extra none;
    return call->flags & CALL_HAS_EXTRA ? &batch->extras[batch->extra_numbers[call - batch->calls]]
                                        : &none;
}

/* Its arguments, then its results; returns how many. They last as long as the batch. */
size_t call_values(const struct batch *batch, const struct call *call,
                   struct value values[FDR_FIELDS_MAX]);

/* Either function may be NULL. */
struct consumer {
    /* Runs on all cores at once, on batches in any order. */
    void (*prepare)(void *context, struct batch *batch);
    /* Gets one batch at a time: thread by thread, and each thread's in order of time. */
    void (*take)(void *context, struct batch *batch);
    void *context;
};

struct losses {
    uint64_t lost_calls, lost_events, overwritten_calls,
        unwritten_calls; /* See fdr/format/blocks.h. */
    uint64_t cut_payloads;
    uint64_t damaged_bytes;
    uint64_t unmatched_exits; /* Left out, since their entries are missing. */
    bool cut_short;
};

/* The slow call that made a trigger save the log. */
struct trigger {
    const struct thread *thread;
    uint32_t function;
    uint64_t start, end;
};

/* The budget switched a function off, or on again. */
struct budget_switch {
    uint64_t time;
    uint64_t ticks; /* Its log's. They also order those that lie before the trace. */
    uint32_t function;
    bool on;
};

struct trace {
    struct function *functions; /* Those that the logs call or the budget switched, before cuts. */
    struct thread *threads;     /* Those that the cuts keep. */
    struct trigger *triggers;
    struct budget_switch *switches; /* By log, then by function, then in order of time. */
    struct layouts layouts;
    char **warnings; /* Sentences on every loss, damage and filter; trace_open() has said them. */
    size_t log_count, function_count, thread_count, trigger_count, switch_count, warning_count;
    struct losses losses;
    uint64_t epoch_ns; /* The wall clock at time 0. */
    uint64_t duration;
    uint64_t call_count;       /* Before cuts. */
    uint64_t min_duration;     /* The recorder dropped calls shorter than this. */
    uint64_t ticks_per_second; /* Of the first log. */
    bool has_waits;            /* Some thread has. */
    struct trace_source *source;
};

/* Reads the request's logs, which must outlive the trace. Says why and returns NULL if it cannot.
 */
struct trace *trace_open(const struct trace_request *request);

/* A trace of a recording that comes in parts, each a log with only the blocks that are new. It
 * holds one part at a time. Its functions keep their numbers, and its warnings, which are not said,
 * are of all the parts so far. `name` stands for a path in them. */
struct trace *trace_open_for_parts(const char *name);

/* Takes over `fd`. Ends the process if that is no log. */
void trace_next_part(struct trace *trace, int fd);

/* May be called any number of times. Shows progress on a terminal. */
void trace_walk(const struct trace *trace, struct consumer consumer);

/* The same for only the batches that the consumer wants. It is told the times between which a
 * batch's calls and notes lie. */
typedef bool batch_filter(void *context, const struct thread *thread, uint64_t start, uint64_t end);
void trace_walk_some(const struct trace *trace, struct consumer consumer, batch_filter *wants);

/* For each function, whether a glob or @FILE matches it; for free(). Warns, in the name of `flag`,
 * of a glob that matches none. Says why and returns NULL if a file cannot be read. */
bool *trace_match(struct trace *trace, struct words globs, const char *flag);

/* A log has waits if this word is among its options. Returns where, or NULL. */
#define WAITS_CLAIM "waits=1"
const char *find_waits_claim(const char *options);

/* Lifts the cut by duration, for the walks that follow. */
void trace_keep_short_calls(const struct trace *trace);

/* As it was given. */
const char *trace_log_path(const struct trace *trace, uint32_t log);

/* The wall clock at this time of the trace. */
uint64_t trace_wall_ns(const struct trace *trace, uint64_t time);

void trace_close(struct trace *trace);

#endif
