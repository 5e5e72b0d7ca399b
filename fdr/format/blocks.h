/* The typed blocks by which a log describes itself. They stand between buffers, where llvm-xray
 * skips every byte but 0x0f, so their payloads are escaped. docs/log-format.md is the reference. */
#ifndef FDR_FORMAT_BLOCKS_H
#define FDR_FORMAT_BLOCKS_H

#include "fdr/base/clock.h"
#include "fdr/format/records.h"

#define FDR_BLOCK_TYPE(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (d) << 24)

enum fdr_block_type {
    FDR_BLOCK_CLOCK = FDR_BLOCK_TYPE('C', 'L', 'C', 'K'),
    FDR_BLOCK_ANCHOR = FDR_BLOCK_TYPE('A', 'N', 'C', 'H'),
    FDR_BLOCK_NESTED = FDR_BLOCK_TYPE('N', 'E', 'S', 'T'),
    FDR_BLOCK_NO_WAITS = FDR_BLOCK_TYPE('N', 'O', 'W', 'T'),
    FDR_BLOCK_OPTIONS = FDR_BLOCK_TYPE('O', 'P', 'T', 'S'),
    FDR_BLOCK_RUN = FDR_BLOCK_TYPE('R', 'U', 'N', ' '),
    FDR_BLOCK_PROCESS = FDR_BLOCK_TYPE('P', 'R', 'O', 'C'),
    FDR_BLOCK_NAMES = FDR_BLOCK_TYPE('N', 'A', 'M', 'E'),
    FDR_BLOCK_LOAD = FDR_BLOCK_TYPE('L', 'O', 'A', 'D'),
    FDR_BLOCK_SCOPE = FDR_BLOCK_TYPE('S', 'C', 'O', 'P'),
    FDR_BLOCK_THREAD = FDR_BLOCK_TYPE('T', 'H', 'R', 'D'),
    FDR_BLOCK_BUDGET = FDR_BLOCK_TYPE('B', 'U', 'D', 'G'),
    FDR_BLOCK_UNTIMED = FDR_BLOCK_TYPE('F', 'A', 'S', 'T'),
    FDR_BLOCK_LAYOUT = FDR_BLOCK_TYPE('V', 'A', 'L', 'S'), /* See values.h. */
    FDR_BLOCK_TRIGGER = FDR_BLOCK_TYPE('T', 'R', 'I', 'G'),
    FDR_BLOCK_OUTLINE = FDR_BLOCK_TYPE('O', 'U', 'T', 'L'),
    FDR_BLOCK_USUAL = FDR_BLOCK_TYPE('U', 'S', 'U', 'L'),
    FDR_BLOCK_WARNING = FDR_BLOCK_TYPE('W', 'A', 'R', 'N'),
    FDR_BLOCK_DEATH = FDR_BLOCK_TYPE('D', 'I', 'E', 'D'),
    FDR_BLOCK_SUMMARY = FDR_BLOCK_TYPE('D', 'O', 'N', 'E'),
};

enum { FDR_BLOCK_DIGITS = 8 }; /* The length and the checksum are lower-case hexadecimal. */

/* A block is this head, `length` escaped bytes, a checksum (from format 2), and FDR_BLOCK_END. */
struct FDR_PACKED fdr_block_head {
    char magic[4]; /* FDR_LUGE_MAGIC */
    uint32_t type;
    char length[FDR_BLOCK_DIGITS];
};

#define FDR_BLOCK_END "END\n"
enum { FDR_BLOCK_END_SIZE = 4 };

/* The payload bytes 0x0e and 0x0f are written as FDR_BLOCK_ESCAPE, then 0 or 1. */
enum { FDR_BLOCK_ESCAPE = 0x0e };

/* Function and scope ids stay below this, but for those of libraries in XRay's modes. */
enum { FDR_ID_LIMIT = 1 << 24 };

/* Once in a log, the clock block holds a struct fdr_clock_block. Anchor blocks hold later ones. */

/* A nested block holds the uint32_t image of a process in another pid namespace. */

/* Once in a log. The options in force follow, as text. */
struct FDR_PACKED fdr_options_block {
    uint64_t min_duration_ns;
};

/* Once in a log, the run block holds the host's name and then each word of the command, all
 * zero-terminated. */

/* A process between one fork or exec and the next exec. Its name follows; an empty one stands for
 * the name of `forked_from`, which is a lower number. A later block replaces an earlier one. */
struct FDR_PACKED fdr_process_block {
    uint32_t image;
    uint32_t forked_from; /* The image that names the ids which this one does not; or 0. */
    int32_t pid;
};

/* The functions of one ELF file. Then follow its build id, its path, a uint64_t link-time address
 * for each function, and a zero-terminated raw symbol name for each, empty if there is none. */
struct FDR_PACKED fdr_names_block {
    uint64_t key;
    uint32_t function_count;
    uint32_t build_id_size;
    uint32_t path_size;
};

/* In `image`, the functions of the names block with this key have ids from `first_id` up. */
struct FDR_PACKED fdr_load_block {
    uint64_t key;
    uint32_t image;
    uint32_t first_id;
};

/* In `image`, this id stands for a scope. Its name follows. */
struct FDR_PACKED fdr_scope_block {
    uint32_t image;
    uint32_t id;
};

/* The thread's name follows, and replaces any earlier one. */
struct FDR_PACKED fdr_thread_block {
    uint32_t serial;
};

/* The budget switched a function off, or on again: its counts are partial. The uint32_t ids of
 * some of its callers follow. */
struct FDR_PACKED fdr_budget_block {
    uint64_t ticks;
    uint32_t image;
    uint32_t id;
    uint8_t on;
};

/* From some time on, a record of this function with a delta of 0 may have been written without a
 * look at the clock. */
struct FDR_PACKED fdr_untimed_block {
    uint32_t image;
    uint32_t id;
};

/* Once in a log that a trigger saved: the slow call. */
struct FDR_PACKED fdr_trigger_block {
    uint64_t start_ticks;
    uint64_t end_ticks;
    uint32_t image;
    uint32_t id;
    uint32_t thread_serial;
};

/* An outline block holds the uint64_t ticks until which the log has only the slow call's longest
 * children, since the call outgrew the ring. */

/* The calls of the slow call's function that came before it. Nodes follow, which sum those up to
 * the 90th percentile by their path; the first is the function itself. */
struct FDR_PACKED fdr_usual_block {
    uint64_t count;
    uint64_t median_ticks;
};

struct FDR_PACKED fdr_usual_node {
    uint32_t parent; /* An earlier node. */
    uint32_t id;     /* All ones for several functions together. */
    uint64_t calls;
    uint64_t self_ticks, blocked_ticks;
};

/* A warning block holds text alone: something that went untraced, and why. */

/* A death block says that the program did not reach exit(). It stands just before the summary, and
 * holds one of these characters. */
enum fdr_death { FDR_NO_DEATH, FDR_DIED_EARLY = 'e', FDR_DIED_LATE = 'l' };
enum { FDR_EARLY_DEATH_S = 600 };

enum fdr_summary_flags {
    FDR_SUMMARY_RECOVERED = 1, /* The process died, or was still running, with the ring unsaved. */
};

/* Once, last: a log without it was cut short. */
struct FDR_PACKED fdr_summary_block {
    uint64_t end_ticks;   /* When recording ended; 0 if unknown. Open calls last until then. */
    uint64_t lost_calls;  /* Dropped for want of a buffer; includes every FDR_NOTE_LOST. */
    uint64_t lost_events; /* Marks, counters and payloads dropped likewise. */
    uint64_t overwritten_calls; /* Older than what the ring kept. */
    uint64_t unwritten_calls;   /* Recorded after the output stopped taking data. */
    uint32_t flags;
};

#endif
