/* Writes a session's pool out as a log. */
#include "fdr/base/output.h"
#include "fdr/pool/eviction.h"
#include "runtime/os/notice.h"
#include "runtime/session/ring_file.h"
#include "runtime/session/service.h"

#include <sys/param.h>

/* How many chunks the other threads are likely to fill while a snapshot is written. */
static uint32_t expected_demand(const struct session *session)
{
    enum { RECENT_MS = 20, WRITING_MS_PER_GIB = 700 };
    uint64_t since = ticks_now() - fdr_clock_ticks(&session->clock, RECENT_MS * NS_PER_MS);
    uint64_t recent =
        pool_count_sealed(&session->pool, since, self.current ? self.current->identity.serial : 0);
    return (uint32_t)MIN(
        scale(recent * WRITING_MS_PER_GIB, session->ring, RECENT_MS * (1ULL << 30)), UINT32_MAX);
}

int session_write(struct session *session, int fd, struct save_request request,
                  struct log_totals *totals)
{
    if (!request.end_ticks)
        request.end_ticks = session->end_ticks ? session->end_ticks : ticks_now();
    bool pins = !session->end_ticks && session->kind != SESSION_ATTACHED &&
                !atomic_exchange(&session->is_pinned, true);
    request.way = session->end_ticks ? SNAPSHOT_STILL : pins ? SNAPSHOT_PIN : SNAPSHOT_COPY;
    request.demand = pins ? expected_demand(session) : 0;
    /* Threads that flood the ring may be quicker than the copying. */
    bool holds = request.way != SNAPSHOT_STILL && !session->pool.header->held_stamp;
    if (holds)
        pool_hold_newest(&session->pool, true);
    int error = pool_save(&session->pool, fd, &request, totals);
    if (holds && !service_is_saving())
        pool_hold_newest(&session->pool, false);
    if (pins)
        session->is_pinned = false;
    return error;
}

int session_save_halted(struct log_totals *totals)
{
    struct session *session = session_halted();
    struct output_draft draft;
    int error = output_draft(&draft, session->path);
    if (!error)
        error = output_publish(&draft,
                               session_write(session, draft.fd, (struct save_request){0}, totals),
                               ring_file_is_in_place(session));
    if (error)
        notice("cannot write %s: %s%s", session->path, output_trouble(error),
               ring_file_is_in_place(session)
                   ? ". It still holds the ring, which `luge convert` reads"
                   : "");
    return error;
}
