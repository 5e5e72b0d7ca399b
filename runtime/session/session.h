/* A session is this process's part in one recording. */
#ifndef RUNTIME_SESSION_SESSION_H
#define RUNTIME_SESSION_SESSION_H

#include "fdr/pool/files/store.h"
#include "runtime/event/sink.h"

enum session_origin { FROM_CALL, FROM_ENVIRONMENT, FROM_COMMAND, FROM_XRAY };

struct session_plan {
    enum session_origin origin; /* FROM_COMMAND: under `luge record` or `luge attach`. */
    const char *output;         /* NULL: the log is never written. */
    uint64_t ring;              /* 0: keep everything. */
    uint64_t wanted_chunk_size; /* For long payloads; or 0. */
    /* If set, a forked child records apart, to the output that this names. Async-signal-safe. */
    void (*name_childs_output)(char path[PATH_MAX], const char *parents);
    void (*tell_of_log)(const char *path); /* If set, called once the log is written. */
    bool keeps_arguments;                  /* See struct process. */
};

struct session {
    struct sink sink;
    struct session_plan plan; /* Without `output`. */
    struct store store;       /* With no descriptors. */
    void *presence;           /* The mapping that keeps it; see store.h. */
    int32_t parent;           /* The pid of the member that this process was forked from; or 0. */
    bool is_paused;           /* It takes no events yet. */
    uint32_t followed_order;
    uint64_t end_ticks; /* Once it has stopped. */
    struct session *next_retired;
};

static inline struct session *session_of(struct sink *sink)
{
    return (struct session *)sink;
}

/* The one that is recording, and the one that has stopped but is not yet saved; or NULL. */
static inline struct session *session_running(void)
{
    return session_of(process.sink);
}

static inline struct session *session_stopped(void)
{
    return session_of(stopped_sink);
}

static inline bool session_is_from(const struct session *session, enum session_origin origin)
{
    return session && session->plan.origin == origin;
}

/* The options in force. They stay after a stop, until the next start. */
extern HIDDEN struct options session_options;

/* Context for these: the control lock. None calls malloc() or the loader. */

/* NULL without memory. */
struct session *session_new(const struct session_plan *plan);
/* For one that was never published. */
void session_free(struct session *session);

/* Makes a pool with no recorder, and this process its member. Returns 0 or -errno. */
int session_make_pool(struct session *session, const char *output, bool is_forked);

/* Keeps the presence through a mapping, and closes the store's descriptors. */
int session_settle_in(struct session *session);

/* Makes this process a member of the pool, under a new image. */
bool session_join(struct session *session, uint32_t pid_space);

/* Sends events to it from now on. */
void session_publish(struct session *session);

/* The same for a pool that is new to this process, and lacks its names. */
void session_describe_and_publish(struct session *session);

/* For the running session. It takes no lock. */
void session_unpause(void);

/* Makes the running session the stopped one. */
void session_stop(void);

void session_give_up_presence(struct session *session);

/* Lets go of the stopped session's pool. */
void session_forget_stopped(void);

/* Lets go of a session that neither of the two is any more. */
void session_retire(struct session *session);

/* In a forked child: the retired sessions' memberships are the parent's. */
void session_disown_retired(void);

/* Changes the epoch, with no session running. */
void session_set_idle(void);

#endif
