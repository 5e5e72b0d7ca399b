/* The records of XRay's FDR format, and what Luge keeps in their spare bytes.
 * docs/log-format.md is the reference. Everything is little-endian and unaligned. */
#ifndef FDR_FORMAT_RECORDS_H
#define FDR_FORMAT_RECORDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FDR_PACKED __attribute__((packed, may_alias))

enum { FDR_VERSION = 5, FDR_TYPE_BASIC = 0, FDR_TYPE_FDR = 1 };
enum { FDR_CONSTANT_TSC = 1, FDR_NONSTOP_TSC = 2 };

#define FDR_LUGE_MAGIC "LUGE"
enum { FDR_LUGE_VERSION = 2 };

struct FDR_PACKED fdr_header {
    uint16_t version;
    uint16_t type;
    uint32_t flags;
    uint64_t ticks_per_second;
    union FDR_PACKED {
        uint64_t buffer_size; /* Only FDR version 1 needs it. */
        uint64_t checksum;
    };
    char luge_magic[4]; /* Spare bytes mean something only in a log that has the magic. */
    uint32_t luge_version;
};

/* Without its checksum. */
static inline struct fdr_header fdr_luge_header(uint64_t ticks_per_second)
{
    return (struct fdr_header){.version = FDR_VERSION,
                               .type = FDR_TYPE_FDR,
                               .flags = FDR_CONSTANT_TSC | FDR_NONSTOP_TSC,
                               .ticks_per_second = ticks_per_second,
                               .luge_magic = FDR_LUGE_MAGIC,
                               .luge_version = FDR_LUGE_VERSION};
}

enum fdr_function_kind { FDR_ENTER, FDR_EXIT, FDR_TAIL_EXIT, FDR_ENTER_WITH_ARGUMENT };

enum { FDR_ID_BITS = 28 };

struct FDR_PACKED fdr_function {
    uint32_t id_and_kind; /* id << 4 | kind << 1; bit 0 is set only in metadata records. */
    uint32_t delta;
};

static inline struct fdr_function fdr_function(uint32_t id, enum fdr_function_kind kind,
                                               uint32_t delta)
{
    return (struct fdr_function){id << 4 | (uint32_t)kind << 1, delta};
}

static inline uint32_t fdr_function_id(struct fdr_function record)
{
    return record.id_and_kind >> 4;
}

static inline enum fdr_function_kind fdr_function_kind(struct fdr_function record)
{
    return (enum fdr_function_kind)(record.id_and_kind >> 1 & 7);
}

/* The first byte of a metadata record. */
enum fdr_metadata_type {
    FDR_NEW_BUFFER = 0x01,
    FDR_END_OF_BUFFER = 0x03,
    FDR_NEW_CPU = 0x05,
    FDR_TSC_WRAP = 0x07,
    FDR_WALL_TIME = 0x09,
    FDR_CUSTOM_EVENT = 0x0b,
    FDR_CALL_ARGUMENT = 0x0d,
    FDR_BUFFER_EXTENTS = 0x0f,
    FDR_TYPED_EVENT = 0x11,
    FDR_PID = 0x13,
};

enum { FDR_METADATA_SIZE = 16 };

/* BufferExtents and CallArgument. */
struct FDR_PACKED fdr_number {
    uint8_t type;
    uint64_t value;
    uint8_t spare[3];
    uint32_t checksum; /* BufferExtents only. */
};

/* NewBuffer (tid, thread serial) and Pid (pid, process image). The kernel reuses its ids; a serial
 * stands for one thread or one image in the whole log. */
struct FDR_PACKED fdr_identity {
    uint8_t type;
    int32_t id;
    uint8_t spare[7];
    uint32_t serial;
};

struct FDR_PACKED fdr_wall_time {
    uint8_t type;
    uint64_t seconds;
    uint32_t microseconds;
    uint8_t spare[3];
};

struct FDR_PACKED fdr_new_cpu {
    uint8_t type;
    uint16_t cpu;
    uint64_t ticks;
    uint8_t spare;
    uint32_t checksum; /* Of the segment, if one starts here. */
};

/* What a TSCWrap record says beyond the time. */
enum fdr_note {
    FDR_NOTE_NONE,
    FDR_NOTE_SEGMENT, /* The next COUNT bytes are whole records; a reader can resume after them. */
    FDR_NOTE_CARRIED, /* The next COUNT entries are of calls that began before the log. */
    FDR_NOTE_ABANDONED, /* The next COUNT exits end calls whose own exit was never seen. */
    FDR_NOTE_LOST,      /* COUNT calls of this thread were dropped here for want of a buffer. */
    FDR_NOTE_CLIPPED,   /* The next COUNT exits end calls that were still open at that time. */
    /* To llvm-xray a call ends at its tail exit. To Luge it goes on, if this note comes first. */
    FDR_NOTE_JUMP,
    FDR_NOTE_RETURN, /* The exit of a call that has jumped. COUNT is its id. */
    FDR_NOTE_UNSEEN, /* The same, but it goes on in untraced code. */
    FDR_NOTE_RUNNER, /* From here on, the thread whose tid is COUNT writes these records. */
    /* The thread was off the CPU for as long as it is from the last time given to this note's.
     * COUNT is how often it lost the CPU in that way. */
    FDR_NOTE_PREEMPTED,
    FDR_NOTE_BLOCKED,
    FDR_NOTE_FAULTS,       /* It has had COUNT page faults since it last looked, */
    FDR_NOTE_MAJOR_FAULTS, /* and COUNT more that had to read from a disk. */
    /* Only a log that was made from another has these. COUNT has a bit for each of the next
     * function records and notes of waits, stalls and faults, lowest first: its time is an
     * estimate. */
    FDR_NOTE_ESTIMATES,
    FDR_NOTE_STALL, /* As long as a wait; it passed in the innermost call or in its untimed callees.
                     */
};

/* A jump's note and its tail exit. */
enum { FDR_JUMP_SIZE = FDR_METADATA_SIZE + sizeof(struct fdr_function) };

/* What stands for an exit of this kind, once the call has jumped. */
static inline enum fdr_note fdr_note_of_end(enum fdr_function_kind kind)
{
    return kind == FDR_TAIL_EXIT ? FDR_NOTE_UNSEEN : FDR_NOTE_RETURN;
}

struct FDR_PACKED fdr_tsc_wrap {
    uint8_t type;
    uint64_t ticks;
    uint8_t note;
    uint8_t is_untimed; /* Of a jump or its end: `ticks` only repeats the last time given. */
    uint8_t spare;
    uint32_t count;
};

static inline struct fdr_tsc_wrap fdr_note(uint64_t ticks, enum fdr_note note, uint32_t count)
{
    return (struct fdr_tsc_wrap){
        .type = FDR_TSC_WRAP, .ticks = ticks, .note = (uint8_t)note, .count = count};
}

/* What the payload of a custom event is. */
enum fdr_payload {
    FDR_PAYLOAD_USER,    /* The program's own bytes; typed events always hold these. */
    FDR_PAYLOAD_ORIGIN,  /* Nothing: it gives the thread a record at the log's first tick. */
    FDR_PAYLOAD_DETAIL,  /* The detail of the scope that the record before it entered. */
    FDR_PAYLOAD_MARK,    /* A name, a zero byte, a detail. */
    FDR_PAYLOAD_COUNTER, /* An int64_t value, then a name. */
    /* Values of the innermost open call, after its entry and before its exit; see values.h. */
    FDR_PAYLOAD_ARGUMENTS,
    FDR_PAYLOAD_RESULTS,
};

/* CustomEvent and TypedEvent; `size` bytes follow. */
struct FDR_PACKED fdr_event {
    uint8_t type;
    int32_t size; /* At least 1, as llvm-xray demands. */
    int32_t delta;
    uint16_t event_type; /* Typed events only. */
    uint8_t payload;
    uint32_t given_size; /* What the program passed: 0 if empty, above `size` if cut. */
};

/* How every buffer starts. A NewCPUId record follows; in Luge's logs, as the start of a segment. */
struct FDR_PACKED fdr_buffer_head {
    struct fdr_number extents;
    struct fdr_identity thread;
    struct fdr_wall_time wall_time;
    struct fdr_identity process;
};

/* What a reader must see to know a buffer. */
struct FDR_PACKED fdr_preamble {
    struct fdr_buffer_head head;
    struct fdr_new_cpu cpu;
};

/* `note.count` bytes of whole records follow. */
struct FDR_PACKED fdr_segment_head {
    struct fdr_new_cpu cpu;
    struct fdr_tsc_wrap note;
};

/* Whose a buffer is. The serial and the image are 0 unless Luge wrote the log. */
struct fdr_thread_id {
    uint32_t image, serial;
    int32_t pid, tid;
};

/* In Luge's logs, a fiber and a lane of spans have tids above any that Linux gives out. */
enum { FDR_FIRST_FIBER_TID = 1 << 22, FDR_FIRST_LANE_TID = 1 << 30 };
enum fdr_track_kind { FDR_TRACK_THREAD, FDR_TRACK_FIBER, FDR_TRACK_LANE };

static inline int32_t fdr_made_up_tid(bool is_lane, uint32_t serial)
{
    return (is_lane ? FDR_FIRST_LANE_TID : FDR_FIRST_FIBER_TID) +
           (int32_t)(serial % (FDR_FIRST_LANE_TID / 2));
}

static inline enum fdr_track_kind fdr_track_kind(int32_t tid)
{
    return tid >= FDR_FIRST_LANE_TID    ? FDR_TRACK_LANE
           : tid >= FDR_FIRST_FIBER_TID ? FDR_TRACK_FIBER
                                        : FDR_TRACK_THREAD;
}

static inline struct fdr_thread_id fdr_thread_of(const struct fdr_buffer_head *head)
{
    return (struct fdr_thread_id){head->process.serial, head->thread.serial, head->process.id,
                                  head->thread.id};
}

_Static_assert(sizeof(struct fdr_header) == 32, "the format fixes the header's size");
_Static_assert(sizeof(struct fdr_function) == 8, "the format fixes a function record's size");
_Static_assert(sizeof(struct fdr_tsc_wrap) == FDR_METADATA_SIZE &&
                   sizeof(struct fdr_event) == FDR_METADATA_SIZE &&
                   sizeof(struct fdr_preamble) == (size_t)5 * FDR_METADATA_SIZE,
               "the format fixes a metadata record's size");

#endif
