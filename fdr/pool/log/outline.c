#include "fdr/pool/log/outline.h"

#include "fdr/pool/log/pieces.h"

static bool is_open_at(const struct slow_child *call, struct outline_end end)
{
    return call->start_ticks < end.ticks && call->end_ticks >= end.ticks &&
           call->depth < end.depth && (end.open_ids[call->depth] & ~OPEN_ID_JUMPED) == call->id;
}

static struct slow_child as_child(const struct slow_call *slow)
{
    return (struct slow_child){slow->call.start_ticks, slow->call.end_ticks, slow->call.id,
                               slow->depth, CHILD_RETURNED};
}

bool outline_fits(const struct slow_call *slow, struct outline_end end)
{
    struct slow_child call = as_child(slow);
    return is_open_at(&call, end);
}

/* What follows the call's entry, if the ring still has that; else nothing. */
static struct pool_piece after_entry(const struct slow_child *call, struct outline_end end,
                                     struct fdr_record *entry)
{
    for (const struct pool_piece *piece = end.older; piece < end.older_end; piece++) {
        if (piece->segment->last_ticks < call->start_ticks)
            continue;
        for (struct pool_piece rest = *piece;
             piece_take(&rest, entry) && entry->ticks <= call->start_ticks;)
            if (record_enters(entry) && entry->id == call->id && entry->ticks == call->start_ticks)
                return rest;
    }
    entry->kind = FDR_ENTER;
    return (struct pool_piece){0};
}

static void write_entry(struct fdr_writer *writer, const struct slow_child *call,
                        struct outline_end end)
{
    struct fdr_record found;
    struct pool_piece values = after_entry(call, end, &found);
    struct timed_record record = {fdr_note(call->start_ticks, FDR_NOTE_NONE, 0),
                                  fdr_function(call->id, found.kind, 0)};
    fdr_write_records(writer, &record, sizeof record);
    for (const uint8_t *at = values.records;
         values.size && piece_take(&values, &found) &&
         (found.type == FDR_CUSTOM_EVENT || found.type == FDR_CALL_ARGUMENT);
         at = values.records)
        fdr_write_records(writer, at, (size_t)(values.records - at));
}

static void write_exit(struct fdr_writer *writer, const struct slow_child *call)
{
    bool is_abandoned = call->how_it_ended == CHILD_ABANDONED;
    struct timed_record record = {
        fdr_note(call->end_ticks, is_abandoned ? FDR_NOTE_ABANDONED : FDR_NOTE_NONE, is_abandoned),
        fdr_function(call->id,
                     call->how_it_ended == CHILD_WENT_ON_UNSEEN ? FDR_TAIL_EXIT : FDR_EXIT, 0)};
    fdr_write_records(writer, &record, sizeof record);
}

/* The first of the call's own children that begins at `ticks` or later, and before the end. */
static const struct slow_child *next_child(const struct slow_call *slow,
                                           const struct slow_child *parent, uint64_t ticks,
                                           struct outline_end end, uint32_t *taken)
{
    const struct slow_child *next = NULL;
    for (const struct slow_child *child = slow->children;
         child < slow->children + slow->child_count; child++) {
        bool has_ended = child->start_ticks <= child->end_ticks && child->end_ticks < end.ticks;
        if (!(*taken >> (child - slow->children) & 1) && child->depth == parent->depth + 1 &&
            child->start_ticks >= ticks && child->end_ticks <= parent->end_ticks && child->id &&
            (has_ended || is_open_at(child, end)) &&
            (!next || child->start_ticks < next->start_ticks))
            next = child;
    }
    if (next)
        *taken |= 1U << (next - slow->children);
    return next;
}

uint32_t outline_write(struct fdr_writer *writer, const struct slow_call *slow,
                       struct outline_end end)
{
    struct slow_child open[SLOW_CHILDREN + 1] = {as_child(slow)}, *top = open;
    uint64_t ticks = top->start_ticks;
    uint32_t calls = 1, taken = 0;
    write_entry(writer, top, end);
    for (;;) {
        const struct slow_child *child = next_child(slow, top, ticks, end, &taken);
        if (child) {
            if (child->end_ticks >= end.ticks)
                write_jump_if_any(writer, child->start_ticks, end.open_ids[top->depth]);
            *++top = *child;
            write_entry(writer, child, end);
            ticks = child->start_ticks;
            calls++;
        } else if (top->end_ticks < end.ticks) {
            write_exit(writer, top);
            ticks = top->end_ticks;
            top--;
        } else {
            break;
        }
    }
    write_jump_if_any(writer, end.ticks, end.open_ids[top->depth]);
    uint32_t known = top->depth + 1;
    write_carried(writer, end.ticks, end.open_ids + known, end.depth - known);
    return calls + end.depth - known;
}
