/* A session is one recording: a pool, and where it is to be saved. */
#ifndef RUNTIME_SESSION_SESSION_H
#define RUNTIME_SESSION_SESSION_H

#include "fdr/pool/log/pieces.h"
#include "runtime/event/track.h"

#include <limits.h>

enum session_kind {
    SESSION_IN_FILE,   /* The output file holds the ring, so it outlives the process. */
    SESSION_IN_MEMORY, /* The file could not hold it. */
    SESSION_ATTACHED,  /* The pool is `luge record`'s. */
};

/* Only luge_start() has a caller that can mend a bad output and try again. For the others a ring
 * that its file cannot hold stays in memory; XRay's is there even if there can be no file yet. */
enum session_origin { FROM_CALL, FROM_ENVIRONMENT, FROM_XRAY };

struct session_plan {
    const char *output; /* NULL: the log is never written. */
    uint64_t ring;      /* 0: keep everything. */
    enum session_origin origin;
    uint64_t wanted_chunk_size; /* For long payloads; or 0. */
};

/* Constant once process.session shows it, but for the last three. */
struct session {
    struct pool pool;
    enum session_kind kind;
    struct fdr_clock clock;
    uint64_t min_ticks;
    uint32_t epoch;
    uint32_t image;
    int32_t pid;
    uint32_t pool_number; /* Differs for each pool that this process and its parents have had. */
    bool recorder_sees_pids;
    enum session_origin origin;
    bool is_forked;
    uint64_t ring;
    struct pool_shape shape;
    char output[PATH_MAX]; /* Absolute; empty for none. */
    char path[PATH_MAX];   /* The same, or a name beside it if that was taken. */

    _Atomic bool is_pinned; /* By a snapshot. */
    uint64_t end_ticks;
    struct session *next_retired;
};

/* The options in force. They stay after a stop, until the next start. */
extern HIDDEN struct options session_options;
const char *session_options_text(void);

/* Context for these: the control lock. An int is 0 or -errno, and a failure has been reported. */

/* These take over `options`, and start the recording. */
int session_begin(const struct session_plan *plan, struct options *options);
int session_attach(const char *address);

/* Ends the recording. The session stays, as the halted one, until it is saved or forgotten. */
void session_halt(void);
struct session *session_halted(void);
int session_save_halted(struct log_totals *totals);
void session_forget_halted(void);

/* Context for these: own work. Async-signal-safe. */

/* The session in progress, or else the halted one, or NULL. It stays whole until session_drop(). */
struct session *session_hold(void);
void session_drop(struct session *session);

/* Writes a window of the pool to an empty file. */
int session_write(struct session *session, int fd, struct save_request request,
                  struct log_totals *totals);

/* Stops the recording if `luge record` has gone, as nobody will read it. */
void session_check_recorder(const struct session *session);

/* Names this process in the log, and returns its image. */
uint32_t session_new_image(struct session *session, uint32_t forked_from);

/* In a forked child, gives it a session of its own if its parent was recording. */
void session_adopt_fork(void);
/* Lets go of the parent's ring, whose file a child must not keep locked. */
void session_leave_parent(void);
bool session_is_vfork_child(void);

#endif
