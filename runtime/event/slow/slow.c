#include "runtime/event/slow/slow.h"

#include "fdr/pool/recorder.h"
#include "runtime/event/slow/missed_calls.h"
#include "runtime/event/slow/open_calls.h"
#include "runtime/event/slow/segment.h"
#include "runtime/event/slow/shadow.h"
#include "runtime/event/slow/thread.h"
#include "runtime/event/slow/timing/gap.h"
#include "runtime/event/slow/trigger.h"
#include "runtime/event/stacks/reach.h"
#include "runtime/event/stacks/switch.h"
#include "runtime/event/timing/gaps.h"

static void pop(struct track *track, enum fdr_function_kind kind)
{
    struct frame *top = track_top(track);
    uint32_t id = frame_id(top);
    struct step step = {.track = track, .segment = track->segment};
    step_load(&step);
    step_read_clock(&step);
    frame_leave_chain(top);
    note_unseen_end(track, id, kind);
    if (!step_may_fire(&step, id) && step_is_too_short(&step)) {
        step_take_back(&step);
    } else if (segment_reserve(track, track->exit_room + FDR_METADATA_SIZE, &step)) {
        step_write_end(&step, kind);
    } else {
        /* The id stays, for shadow_settle() to write the exit with. */
        segment_owe_exits(track, track_depth(track) - 1);
        return;
    }
    step_publish(&step);
    trigger_check(track, top, step.now, kind == FDR_EXIT ? CHILD_RETURNED : CHILD_WENT_ON_UNSEEN);
    POKE(top->id, 0);
}

/* Scopes that were ended from within a call end once that call has. */
static void pop_ended_scopes(struct track *track)
{
    while (track_top(track)->scope >= SCOPE_OVERDUE) {
        if (track_top(track)->scope == SCOPE_ENDED)
            pop(track, FDR_EXIT);
        else
            shadow_abandon(track, track_depth(track) - 1);
    }
}

static void unwind(struct track *track, uint32_t depth)
{
    shadow_abandon(track, depth);
    pop_ended_scopes(track);
}

static bool prepare_push(struct track *track, uint64_t key, uint32_t size, struct step *step)
{
    unwind(track, shadow_depth_at_event(track, key));
    if (track_grow(track, track_depth(track)) && segment_reserve(track, size, step))
        return true;
    track_lose_call(track);
    return false;
}

static void enter(struct track *track, const struct event *event, uint64_t key)
{
    if (frame_absorbs_entry(track_top(track), event->id, key))
        return;
    struct step step;
    if (!prepare_push(track, key, sizeof(struct fdr_function) + ARGUMENT_SIZE, &step) ||
        !step_claim_frame(&step, event->id))
        return;
    step_push_call(&step, event->id, key, event->argument);
    step_publish(&step);
}

/* A constructor or helper that begins a scope returns before the scope ends. Its exit goes before
 * the scope's entry, which is possible while that entry is the last record. */
static bool hand_scope_to_caller(struct track *track, enum fdr_function_kind kind)
{
    struct step step = {.track = track, .segment = track->segment};
    step_load(&step);
    struct frame scope = *step.top, *call = step.top - 1;
    uint32_t size = scope.to - scope.from, scope_id = PEEK(scope.id), links = frame_links(call);
    uint32_t room = SCOPE_SPARE_ROOM + links * FDR_METADATA_SIZE;
    if (call->scope || !step_can_take_back(&step, &scope) || scope.to + room > step.segment->limit)
        return false;
    for (const struct frame *frame = call - links; frame <= call; frame++)
        if (PEEK(frame->id) & (FRAME_ENDS_A_SCOPE | FRAME_JUMPED))
            return false;
    char *entry = (char *)step.segment + scope.from;
    uint64_t now = ticks_now();
    if (now - scope.start + ((struct fdr_function *)entry)->delta > INT32_MAX)
        return false;
    step_take_back(&step);
    step_publish(&step);
    POKE(step.top->id, 0);
    entry = memmove(entry + room, entry, size);
    for (step.top = call; step.top >= call - links; step.top--) {
        step_set_clock(&step, now);
        frame_leave_chain(step.top);
        if (step_is_too_short(&step))
            step_take_back(&step);
        else
            step_write_end(&step, kind);
        step_publish(&step);
        POKE(step.top->id, 0);
    }
    step_set_clock(&step, now);
    memmove((char *)step.segment + progress_end(step.progress), entry, size);
    uint32_t detail = size - (uint32_t)sizeof(struct fdr_function);
    POKE(step.top[1].id, scope_id);
    step_push(&step, scope_id, FDR_ENTER, step.top->key, scope.scope, detail);
    step_append(&step, detail);
    step_publish(&step);
    return true;
}

static bool jump(struct track *track, const struct event *event)
{
    if (frame_links(track_top(track)) == CHAIN_LINKS_MAX)
        pop(track, FDR_TAIL_EXIT);
    struct step step;
    if (!track_grow(track, track_depth(track)) || !segment_reserve(track, JUMP_ROOM, &step) ||
        !step_claim_frame(&step, event->target % ID_LIMIT))
        return false;
    step_jump(&step, event->target, *event->argument, 0);
    step_publish(&step);
    return true;
}

/* The top frame is the event's own, or what a step has left of its chain. */
static void leave_top(struct track *track, const struct event *event, enum fdr_function_kind kind)
{
    uint64_t key = track_top(track)->key;
    if (event->target && jump(track, event))
        return;
    do
        pop(track, kind);
    while (frame_is_rest_of_chain(track_top(track), key));
    pop_ended_scopes(track);
}

static void leave(struct track *track, const struct event *event, uint64_t key)
{
    enum fdr_function_kind kind = event->kind == EVENT_EXIT ? FDR_EXIT : FDR_TAIL_EXIT;
    const struct frame *frames = PEEK(track->frames), *top = track_top(track);
    if ((top->key == key && frame_id(top) == event->id) || frame_is_rest_of_chain(top, key)) {
        leave_top(track, event, kind);
        return;
    }
    uint32_t caller = shadow_depth_at_event(track, key), depth = caller + 1;
    while (depth < track_depth(track) && frame_links(&frames[depth + 1]))
        depth++;
    /* If its entry was not recorded, it still shows that all below it have ended. */
    if (depth > track_depth(track) || frames[depth].key != key ||
        frame_id(&frames[depth]) != event->id) {
        unwind(track, caller);
        return;
    }
    uint32_t own = depth;
    while (own < track_depth(track) && frames[own + 1].scope)
        own++;
    unwind(track, own);
    if (track_depth(track) == depth + 1 && track_top(track)->scope < SCOPE_OF_BLOCK &&
        hand_scope_to_caller(track, kind))
        return;
    /* The ends of these scopes are still to come, and must find nothing. */
    uint32_t scopes = track->scopes;
    shadow_abandon(track, depth);
    track->scopes = scopes;
    leave_top(track, event, kind);
}

static void begin_scope(struct track *track, const struct event *event, uint64_t key)
{
    const struct payload *detail = event->payload;
    uint32_t extra = detail ? payload_room(detail, segment_payload_limit(track)) : 0;
    struct step step;
    bool ready =
        prepare_push(track, key, sizeof(struct fdr_function) + extra + SCOPE_SPARE_ROOM, &step);
    uint32_t number = event->argument ? (uint32_t)*event->argument : ++track->scopes;
    if (!ready)
        return;
    if (!event->id) {
        track_lose_call(track);
        return;
    }
    POKE(step.top[1].id, event->id);
    step_push(&step, event->id, FDR_ENTER, step.top->key, number, extra);
    if (detail)
        step_write_payload(&step, detail, extra);
    step_publish(&step);
}

static void end_scope(struct track *track, const struct event *event, uint64_t key)
{
    unwind(track, shadow_depth_at_event(track, key));
    if (!event->argument && !track->scopes)
        return;
    uint32_t number = event->argument ? (uint32_t)*event->argument : track->scopes--;
    struct frame *top = track_top(track), *frame = top;
    while (frame > PEEK(track->frames) && frame->scope != number)
        frame--;
    if (frame->scope != number)
        return;
    frame->scope = event->argument && frame < top ? SCOPE_OVERDUE : SCOPE_ENDED;
    if (frame < top && !frame[1].scope)
        frame[1].id |= FRAME_ENDS_A_SCOPE;
    pop_ended_scopes(track);
}

static void write_payload(struct track *track, const struct payload *payload)
{
    uint32_t room = payload_room(payload, segment_payload_limit(track));
    struct step step;
    /* Values are written in place, and so the next ones need room for the largest. */
    bool has_values =
        payload->kind == FDR_PAYLOAD_ARGUMENTS || payload->kind == FDR_PAYLOAD_RESULTS;
    if (!segment_reserve(track, has_values ? POOL_HOLE_SIZE : room, &step)) {
        PEEK(track->sink)->pool.header->chunks.lost_events++;
        return;
    }
    step_write_payload(&step, payload, room);
    step_publish(&step);
}

/* The note keeps a wait for the chunk from sending the next event here too. */
static void make_room(struct track *track)
{
    struct step step;
    if (!segment_reserve(track, FDR_METADATA_SIZE + JUMP_ROOM, &step))
        return;
    step_write_note(&step, FDR_NOTE_NONE, 0);
    step_publish(&step);
}

static void perform(struct track *track, const struct event *event)
{
    uint64_t key = track_key(track, event->frame);
    if (event->frame && !track->is_lane)
        switch_settle(track, key);
    switch (event->kind) {
    case EVENT_ENTRY:
        enter(track, event, key);
        break;
    case EVENT_EXIT:
    case EVENT_TAIL:
        leave(track, event, key);
        break;
    case EVENT_LINK_EXIT:
    case EVENT_LINK_TAIL:
        if (track_top(track)->key == key && frame_id(track_top(track)) == event->id)
            pop(track, event->kind == EVENT_LINK_EXIT ? FDR_EXIT : FDR_TAIL_EXIT);
        pop_ended_scopes(track);
        break;
    case EVENT_SCOPE_BEGIN:
        begin_scope(track, event, key);
        break;
    case EVENT_SCOPE_END:
        end_scope(track, event, key);
        break;
    case EVENT_PAYLOAD:
        write_payload(track, event->payload);
        break;
    case EVENT_ROOM:
        make_room(track);
        break;
    case EVENT_NOTHING:
        break;
    case EVENT_UNWOUND:
    case EVENT_JUMP:
        unwind(track, shadow_depth_above(track, key));
        break;
    }
}

static void lose_without_track(const struct event *event)
{
    struct sink *sink = sink_hold();
    if (sink) {
        struct chunks_section *counts = &sink->pool.header->chunks;
        counts->lost_calls += event->kind == EVENT_ENTRY || event->kind == EVENT_SCOPE_BEGIN;
        counts->lost_events += event->kind == EVENT_PAYLOAD;
    }
    sink_drop(sink);
}

bool record_on_track(struct track *track, const struct event *event)
{
    bool ends_a_call =
        event->kind == EVENT_EXIT || event->kind == EVENT_TAIL || event->kind == EVENT_SCOPE_END;
    if (!track) {
        lose_without_track(event);
        return false;
    }
    struct sink *sink = track_lock(track);
    bool has_ended = sink && pool_has_ended(&sink->pool);
    if (sink) {
        segment_check_clock(track);
        uint64_t now = ticks_now();
        open_calls_take(track);
        uint32_t function = event->kind <= EVENT_TAIL ? event->id : 0;
        struct gap gap = gap_measure(track, function, now);
        missed_calls_search(track, function, event->frame, ends_a_call, &gap);
        /* A note would stand in the way of hand_scope_to_caller(). */
        if (!(function && ends_a_call && track_top(track)->scope))
            gap_write(track, &gap, now);
        bool is_fresh = now - event->ticks < sink->limits.brief;
        track->exit_ticks = ends_a_call ? (is_fresh ? event->ticks : now) : 0;
        perform(track, event);
        track->exit_ticks = 0;
        gap_end_slow_path(track, now);
    }
    track_unlock(track);
    return has_ended;
}

int record_as_own_work(void *event)
{
    if (pthread_equal(pthread_self(), process.starting_thread))
        return 0;
    /* Emulators and some sandboxes do not wipe the epoch. */
    if (self.is_in_fork && thread_is_vfork_child())
        *process.epoch = EPOCH_FORKED;
    process_adopt_fork();
    struct track *track = thread_track(event);
    bool has_ended = record_on_track(track, event);
    /* No destructor of ours may be left to do it. */
    if (track && self.ending && !track_has_open_calls(track))
        thread_release(track);
    if (has_ended && !self.vforked)
        process.session->leave();
    return 0;
}

void record_payload(const struct payload *payload)
{
    struct step step;
    bool done = false;
    uintptr_t frame = (uintptr_t)__builtin_dwarf_cfa();
    if (step_enter(&step) && is_quick(payload) &&
        step_reaches(&step, 0, track_key(step.track, frame))) {
        uint32_t room = payload_room(payload, QUICK_PAYLOAD);
        if (step_take_time(&step, false) && step_fits(&step, room)) {
            step_write_payload(&step, payload, room);
            done = step_commit(&step);
        }
    }
    step_leave(&step);
    if (!done)
        record_slowly(&(struct event){.kind = EVENT_PAYLOAD, .frame = frame, .payload = payload});
}
