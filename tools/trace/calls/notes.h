/* Matches what is no function record: arguments, events, waits. */
#ifndef TOOLS_TRACE_CALLS_NOTES_H
#define TOOLS_TRACE_CALLS_NOTES_H

#include "tools/trace/calls/matcher.h"

/* A note that does not stand alone joins the innermost call, and needs no time. */
void match_note(struct matcher *matcher, struct note note, uint64_t ticks);

void match_event(struct matcher *matcher, const struct fdr_record *record);

/* A payload of values is kept at once, and joins the innermost call when its turn comes. */
void keep_payload(struct matcher *matcher, const struct fdr_record *record);
void join_next_payload(struct matcher *matcher);

/* A wait, a stall or page faults: a note of any kind from NOTE_FAULTS on. */
struct delay {
    enum note_kind kind;
    uint64_t ticks, count; /* How long it lasted, and how often it happened. */
};

/* Charges it to the innermost call, from `ticks` on. */
void match_delay(struct matcher *matcher, struct delay delay, uint64_t ticks, bool is_estimated);

#endif
