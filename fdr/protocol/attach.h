/* What `luge attach` and libluge say to each other. `luge` calls ATTACH_FUNCTION in a thread of the
 * process, and watches that thread's system calls. To ask for something, libluge calls getppid with
 * ATTACH_MARK, a favour, an address and a count. If `luge` has died, that call does nothing; so
 * libluge always looks afterwards at what has been done. */
#ifndef FDR_PROTOCOL_ATTACH_H
#define FDR_PROTOCOL_ATTACH_H

#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ATTACH_FUNCTION "luge_attach_"
#define ATTACH_MARK 0x6c7567652d61736bUL

enum attach_action { ATTACH_JOIN, ATTACH_LEAVE };

/* The function's one argument. It returns 0 or -errno; or, on leaving, how many functions are not
 * yet as they were. */
struct attach_request {
    char kind[32]; /* handover_kind() */
    uint64_t action;
    uint64_t is_own_thread; /* `luge` has started the thread for this call. */
    uint64_t token;         /* Names this attach. */
    /* Where libluge keeps the token until it has left. Forked children have it there too. */
    uint64_t token_address;
};

enum attach_favour {
    FAVOUR_POOL,   /* Hand the pool over, through the socket whose descriptor is the count. */
    FAVOUR_EDIT,   /* Make these attach_edits while every thread is stopped. */
    FAVOUR_STACKS, /* Stop every thread, and fill in up to this many attach_frames. */
    FAVOUR_RESUME, /* Let them go on after that. */
};

static inline void attach_ask(enum attach_favour favour, void *address, size_t count)
{
    syscall(SYS_getppid, ATTACH_MARK, (long)favour, address, count);
}

enum {
    EDIT_SIZE_MAX = 36,
    EDIT_FIRST = 1,        /* Goes in before all that lack this flag. */
    EDIT_NOT_AT_START = 2, /* No thread may be at its first byte, either. */
    EDIT_NOT_AT_END = 4,   /* Nor return to the byte after its last. */
};

/* New bytes for code. They go in only if no thread is, or will return, between two of the old ones.
 * The edits of a group stand together, and go in all or none. */
struct attach_edit {
    uint64_t address;
    uint32_t group;
    uint8_t size, flags;
    uint8_t bytes[EDIT_SIZE_MAX];
};

/* What the kernel had counted for a thread when it was stopped. All zero if that is unknown. */
struct attach_usage {
    uint64_t cpu_ns;
    uint32_t blocks, preemptions, faults, major_faults;
};

/* A call that is open. Those of a thread stand together, the outermost first. A tid of 0 ends the
 * list. */
struct attach_frame {
    uint64_t address; /* Within its function; 0 in the last of a thread. */
    uint64_t frame;   /* The caller's stack pointer. */
    struct attach_usage usage;
    int32_t tid;
    /* For libluge's own use. */
    uint32_t id;
    _Atomic uint64_t is_taken;
};

#endif
