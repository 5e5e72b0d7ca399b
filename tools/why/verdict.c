#include "tools/base/array.h"
#include "tools/why/why.h"

#include <stdlib.h>
#include <sys/param.h>

/* A call that is not this much slower than the usual has no excess to speak of. */
#define SLOWER_AT_ALL 1.2
/* The last step of a path needs one of these shares: the first if it repeats. */
#define REPEATED_SHARE 0.1
#define SINGLE_SHARE 0.25
/* A difference needs this share, and SINGLE_SHARE if its parent is a side branch. */
#define DIFFERENCE_SHARE 0.05
#define DIFFERENCE_FACTOR 1.5
/* On a busy host, more work also brings more waiting for a CPU. The work is then the cause. */
#define PREEMPTED_FACTOR 1.5

void compare_with_usual(struct incident *incident, const struct call_node *nodes, size_t count)
{
    struct part *parts = incident->parts.items;
    if (!count || (double)parts->time < SLOWER_AT_ALL * (double)incident->usual.median)
        return;
    incident->is_compared = true;
    struct total {
        uint64_t time, blocked;
    } *totals = array_new(count, sizeof *totals);
    struct table children = {0};
    for (size_t i = count; i--;) {
        totals[i].time += nodes[i].self;
        totals[i].blocked += nodes[i].waits.blocked;
        if (!i)
            break;
        totals[nodes[i].parent].time += totals[i].time;
        totals[nodes[i].parent].blocked += totals[i].blocked;
        table_set(&children, call_tree_key(nodes[i].parent, nodes[i].function), (uint32_t)i + 1);
    }
    /* For each part its node plus 1, or 0. */
    uint32_t *matches = array_new(incident->parts.count, sizeof *matches);
    double calls = (double)nodes->calls;
    for (size_t i = 0; i < incident->parts.count; i++) {
        struct part *part = &parts[i];
        uint32_t parent = matches[part->parent];
        matches[i] = !i       ? 1
                     : parent ? table_get(&children, call_tree_key(parent - 1, part->function))
                              : 0;
        if (!matches[i])
            continue;
        uint32_t node = matches[i] - 1;
        part->usual.calls = (double)nodes[node].calls / calls;
        part->usual.self = (double)nodes[node].self / calls;
        part->usual.time = (double)totals[node].time / calls;
        part->usual.blocked = (double)totals[node].blocked / calls;
    }
    free(matches);
    table_free(&children);
    free(totals);
}

/* What the ring lost of a call is taken to be like the rest of it. A call that was found on the
 * stack, after the budget had dropped it, is taken to have had its caller's own time too. */
static void weigh_parts(struct parts *parts)
{
    for (struct part *part = parts->items; part < parts->items + parts->count; part++) {
        const struct part *parent = &parts->items[part->parent];
        bool was_found =
            part->longest.flags & CALL_CLIPPED_START && part->longest.start > parent->longest.start;
        uint64_t lost = was_found ? parent->self : parent->self_outlined;
        uint64_t seen = parent->time - parent->outlined - (lost - parent->self_outlined);
        if (part->depth && seen)
            part->unseen = ((double)lost + parent->unseen) * (double)(part->time - part->outlined) /
                           (double)seen;
        part->excess = (double)part->time + part->unseen - part->usual.time;
    }
}

/* 0 if there is none. */
static uint32_t weightiest_child(const struct parts *parts, uint32_t parent)
{
    uint32_t best = 0;
    for (uint32_t i = parent + 1; i < parts->count; i++)
        if (parts->items[i].parent == parent && parts->items[i].function != OTHER_FUNCTIONS &&
            (!best || parts->items[i].excess > parts->items[best].excess))
            best = i;
    return best;
}

struct path find_path(struct parts *parts)
{
    weigh_parts(parts);
    struct path path = {0};
    ARRAY_ADD(path.steps, path.length) = 0;
    for (uint32_t next; (next = weightiest_child(parts, path.core));) {
        const struct part *child = &parts->items[next], *parent = &parts->items[path.core];
        double share = child->excess / MAX(parts->items->excess, 1);
        if (share > 0.5) {
            ARRAY_ADD(path.steps, path.length) = path.core = next;
            continue;
        }
        double own = (double)(parent->self - parent->self_outlined) - parent->usual.self;
        if (child->function == parent->function)
            break;
        if (child->calls > parent->calls ? share >= REPEATED_SHARE
                                         : share >= SINGLE_SHARE && child->excess > own)
            ARRAY_ADD(path.steps, path.length) = next;
        break;
    }
    return path;
}

/* The kind of time that has grown most, where the excess lies. */
static enum cause find_cause(const struct incident *incident)
{
    const struct part *core = &incident->parts.items[incident->path.core];
    if (!incident->thread->has_waits || core->time == core->outlined)
        return CAUSE_UNKNOWN;
    double seen = (double)(core->time - core->outlined) / (double)core->time;
    double running = (double)time_running(core->time, core->outlined, &core->waits) -
                     seen * (core->usual.time - core->usual.blocked);
    double blocked = (double)core->waits.blocked - seen * core->usual.blocked;
    if ((double)core->waits.preempted > PREEMPTED_FACTOR * MAX(running, blocked))
        return CAUSE_PREEMPTED;
    if (blocked > running)
        return (double)core->reading_pages > blocked / 2 ? CAUSE_FAULTS : CAUSE_BLOCKED;
    return core->faulting && (double)core->faulting > running / 2 ? CAUSE_FAULTS : CAUSE_RUNNING;
}

static bool is_notable_child(const struct parts *parts, uint32_t child, uint32_t parent)
{
    const struct part *all = parts->items;
    double share = all[parent].excess > all->excess / 2 ? DIFFERENCE_SHARE : SINGLE_SHARE;
    return all[child].parent == parent && all[child].excess >= share * all->excess;
}

static struct difference difference_of(const struct parts *parts, uint32_t number)
{
    const struct part *part = &parts->items[number], *parent = &parts->items[part->parent];
    struct difference difference = {.part = number};
    if (!part->usual.calls) {
        difference.changes = is_new(parts, part) ? CHANGE_NEW : 0;
        return difference;
    }
    double calls = (double)part->calls, per_parent = part->usual.calls / parent->usual.calls;
    difference.calls_factor = calls / (double)parent->calls / per_parent;
    difference.time_factor =
        (double)part->time / calls / MAX(part->usual.time / part->usual.calls, 1);
    if (difference.calls_factor >= DIFFERENCE_FACTOR)
        difference.changes = part->calls > parent->calls ? CHANGE_MORE_CALLS : CHANGE_RARE;
    /* A function is not slower for what its listed children do. */
    double own = part->excess;
    for (uint32_t i = number + 1; i < parts->count; i++)
        if (is_notable_child(parts, i, number))
            own -= parts->items[i].excess;
    if (difference.time_factor >= DIFFERENCE_FACTOR && own >= SINGLE_SHARE * part->excess)
        difference.changes |= CHANGE_SLOWER;
    return difference;
}

static int weightiest_last(const void *a, const void *b, void *all)
{
    const struct part *parts = all;
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    int order = ORDER(parts[left].excess, parts[right].excess);
    return order ? order : ORDER(right, left);
}

struct difference *find_differences(const struct incident *incident, size_t *count)
{
    const struct parts *parts = &incident->parts;
    struct difference *differences = NULL;
    uint32_t *pending = array_new(parts->count, sizeof *pending);
    *count = 0;
    for (size_t pending_count = 1; pending_count;) {
        uint32_t number = pending[--pending_count];
        ARRAY_ADD(differences, *count) = difference_of(parts, number);
        size_t first = pending_count;
        for (uint32_t i = number + 1; i < parts->count; i++)
            if (is_notable_child(parts, i, number))
                pending[pending_count++] = i;
        qsort_r(pending + first, pending_count - first, sizeof *pending, weightiest_last,
                parts->items);
    }
    free(pending);
    return differences;
}

/* The step after the core may be any of several that are about as large. */
static bool are_alike(const struct incident *a, const struct incident *b)
{
    if (a->cause != b->cause ||
        a->parts.items[a->path.core].depth != b->parts.items[b->path.core].depth)
        return false;
    for (size_t i = 0; i <= a->parts.items[a->path.core].depth; i++)
        if (step_of(&a->parts, a->path, i)->function != step_of(&b->parts, b->path, i)->function)
            return false;
    return true;
}

/* Moves each incident up behind the last that is like it. */
static void group_incidents(struct why *why)
{
    struct incident *all = why->incidents;
    for (size_t done = 0, group = 1; done < why->count; group++) {
        size_t first = done;
        for (size_t i = first; i < why->count; i++) {
            if (!are_alike(&all[first], &all[i]))
                continue;
            struct incident alike = all[i];
            memmove(&all[done + 1], &all[done], (i - done) * sizeof alike);
            alike.group = group;
            all[done++] = alike;
        }
    }
}

void judge_incidents(struct why *why)
{
    for (struct incident *incident = why->incidents; incident < why->incidents + why->count;
         incident++) {
        incident->path = find_path(&incident->parts);
        incident->cause = find_cause(incident);
        for (size_t i = 0; i < incident->path.length; i++) {
            const struct longest *call = &step_of(&incident->parts, incident->path, i)->longest;
            incident->lock_wait = call->values.holder ? call : incident->lock_wait;
        }
    }
    group_incidents(why);
}
