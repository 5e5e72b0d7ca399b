#include "tools/base/array.h"
#include "tools/why/why.h"

#include <stdlib.h>
#include <sys/param.h>

enum { NEIGHBOURS_KEPT = 8 };

/* A stretch of time in which to look at the holder of an incident's lock, or at all other threads.
 */
struct watch {
    struct incident *incident;
    uint64_t from, to;
    int32_t holder;
    struct neighbour neighbour; /* The thread at hand, if it is watched. */
    struct parts_builder builder;
    uint64_t reach; /* The end of its last call or record. */
};

struct watches {
    struct watch *items;
    size_t count;
    const struct thread *thread;
};

void neighbour_free(struct neighbour *neighbour)
{
    parts_free(&neighbour->parts);
    free(neighbour->path.steps);
}

static uint64_t overlap(const struct watch *watch, uint64_t start, uint64_t end)
{
    start = MAX(start, watch->from);
    return MAX(MIN(end, watch->to), start) - start;
}

static bool concerns(const struct watch *watch, const struct thread *thread)
{
    const struct thread *own = watch->incident->thread;
    return thread != own && thread->log == own->log && thread->kind != FDR_TRACK_LANE &&
           (!watch->holder || (thread->tid == watch->holder && thread->pid == own->pid &&
                               thread->start <= watch->from)) &&
           thread->start < watch->to;
}

static uint64_t busy_time(const struct neighbour *neighbour)
{
    return neighbour->known - MIN(neighbour->waits.blocked, neighbour->known);
}

static bool only_waits(const struct neighbour *neighbour)
{
    return busy_time(neighbour) < neighbour->known / 100;
}

static uint32_t last_function(const struct neighbour *neighbour)
{
    return step_of(&neighbour->parts, neighbour->path, neighbour->path.length - 1)->function;
}

static void add_neighbour(struct incident *incident, struct neighbour neighbour)
{
    for (size_t i = 0; i < incident->neighbour_count; i++) {
        struct neighbour *other = &incident->neighbours[i];
        if (only_waits(other) && only_waits(&neighbour) &&
            last_function(other) == last_function(&neighbour)) {
            other->alike++;
            neighbour_free(&neighbour);
            return;
        }
    }
    ARRAY_ADD(incident->neighbours, incident->neighbour_count) = neighbour;
    struct neighbour *all = incident->neighbours;
    size_t at = incident->neighbour_count - 1;
    for (; at && busy_time(&all[at - 1]) < busy_time(&neighbour); at--)
        all[at] = all[at - 1];
    all[at] = neighbour;
    if (incident->neighbour_count > NEIGHBOURS_KEPT) {
        incident->neighbours_left_out += 1 + all[--incident->neighbour_count].alike;
        neighbour_free(&all[NEIGHBOURS_KEPT]);
    }
}

/* The holder is known to have had the lock only as the wait began. */
static struct path first_stack(const struct parts *parts)
{
    struct path path = {0};
    ARRAY_ADD(path.steps, path.length) = 0;
    for (uint32_t i = 1; i < parts->count; i++)
        if (parts->items[i].was_open && parts->items[i].parent == path.core &&
            parts->items[i].function != OTHER_FUNCTIONS)
            ARRAY_ADD(path.steps, path.length) = path.core = i;
    return path;
}

static void end_thread(struct watch *watch)
{
    struct neighbour neighbour = watch->neighbour;
    if (!neighbour.thread)
        return;
    watch->neighbour = (struct neighbour){0};
    neighbour.parts = parts_finish(&watch->builder);
    neighbour.known = neighbour.parts.items->time =
        overlap(watch, neighbour.thread->start, watch->reach);
    neighbour.path = watch->holder ? first_stack(&neighbour.parts) : find_path(&neighbour.parts);
    if (!neighbour.known) {
        neighbour_free(&neighbour);
    } else if (watch->holder) {
        neighbour_free(&watch->incident->holder);
        watch->incident->holder = neighbour;
    } else {
        add_neighbour(watch->incident, neighbour);
    }
}

static void start_thread(struct watch *watch, const struct thread *thread)
{
    struct call whole = {
        .start = MAX(thread->start, watch->from), .end = watch->to, .function = OTHER_FUNCTIONS};
    watch->neighbour = (struct neighbour){.thread = thread};
    watch->builder = (struct parts_builder){
        .from = whole.start, .to = whole.end, .keeps_first_stack = watch->holder};
    watch->reach = thread->end;
    parts_add(&watch->builder, NULL, &whole, 0);
}

static void watch_batch(struct watch *watch, const struct batch *batch)
{
    struct parts_builder *builder = &watch->builder;
    for (const struct call *call = batch->calls;
         call < batch->calls + batch->call_count && call->start < builder->to; call++) {
        watch->reach = MAX(watch->reach, call->end);
        if (call->end > builder->from)
            parts_add(builder, batch, call, call->depth + 1);
    }
    struct waits *waits = &watch->neighbour.waits;
    for (const struct note *note = batch->notes; note < batch->notes + batch->note_count; note++)
        if (note_is_wait(note))
            *(note->kind == NOTE_BLOCKED ? &waits->blocked : &waits->preempted) +=
                overlap(watch, note->time, note->time + note->length);
}

static void take(void *context, struct batch *batch)
{
    struct watches *watches = context;
    for (struct watch *watch = watches->items; watch < watches->items + watches->count; watch++) {
        if (watches->thread != batch->thread) {
            end_thread(watch);
            if (concerns(watch, batch->thread))
                start_thread(watch, batch->thread);
        }
        if (watch->neighbour.thread)
            watch_batch(watch, batch);
    }
    watches->thread = batch->thread;
}

static bool wants(void *context, const struct thread *thread, uint64_t start, uint64_t end)
{
    const struct watches *watches = context;
    for (const struct watch *watch = watches->items; watch < watches->items + watches->count;
         watch++)
        if (concerns(watch, thread) && start <= watch->to && end >= watch->from)
            return true;
    return false;
}

void watch_other_threads(struct why *why)
{
    struct watches watches = {0};
    for (struct incident *incident = why->incidents; incident < why->incidents + why->count;
         incident++) {
        const struct longest *wait = incident->lock_wait;
        if (wait)
            ARRAY_ADD(watches.items, watches.count) = (struct watch){.incident = incident,
                                                                     .from = wait->start,
                                                                     .to = wait->end,
                                                                     .holder = wait->values.holder};
        if (incident == why->explained)
            ARRAY_ADD(watches.items, watches.count) =
                (struct watch){.incident = incident, .from = incident->start, .to = incident->end};
    }
    trace_walk_some(why->trace, (struct consumer){.take = take, .context = &watches}, wants);
    for (size_t i = 0; i < watches.count; i++)
        end_thread(&watches.items[i]);
    free(watches.items);
}
