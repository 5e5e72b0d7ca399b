#include "tools/attach/edits.h"

#include "fdr/base/search.h"
#include "tools/attach/process/calls.h"
#include "tools/attach/process/stacks.h"
#include "tools/base/array.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

/* A stop that fails costs little, and a thread may need a while to finish a long write. */
enum { STOPS_MAX = 12, FAILED_STOPS_MAX = 400, PAUSE_US = 2000 };

/* Each stop writes this much at most, so that no pause grows with the size of the program. */
enum { BATCH_EDITS = 16384, BATCH_PAGES = 512, PAGE = 4096 };

struct batch {
    struct attach_edit *edits; /* By address. */
    size_t count;
    bool *is_blocked; /* By group. */
};

static int compare_addresses(const void *a, const void *b)
{
    return ORDER(((const struct attach_edit *)a)->address,
                 ((const struct attach_edit *)b)->address);
}

static void block_at(uint64_t address, void *pointer)
{
    struct batch *batch = pointer;
    size_t low = COUNT_BEFORE(i, batch->count, batch->edits[i].address + EDIT_SIZE_MAX < address);
    for (; low < batch->count && batch->edits[low].address <= address; low++) {
        const struct attach_edit *edit = &batch->edits[low];
        uint64_t offset = address - edit->address;
        batch->is_blocked[edit->group] |= !offset                ? edit->flags & EDIT_NOT_AT_START
                                          : offset == edit->size ? edit->flags & EDIT_NOT_AT_END
                                                                 : offset < edit->size;
    }
}

static bool is_due(const struct batch *batch, const struct attach_edit *edit, unsigned first)
{
    return !batch->is_blocked[edit->group] && (edit->flags & EDIT_FIRST) == first;
}

/* One read and one write for each run of pages that have edits. */
static void write_edits(const struct batch *batch, unsigned first)
{
    static struct text run;
    const struct attach_edit *edit = batch->edits, *end = edit + batch->count;
    while (edit < end) {
        if (!is_due(batch, edit, first)) {
            edit++;
            continue;
        }
        const struct attach_edit *next = edit;
        uint64_t start = edit->address, stop = start;
        for (; next < end && next->address / PAGE <= (stop - 1) / PAGE + 1; next++)
            stop = is_due(batch, next, first) ? MAX(stop, next->address + next->size) : stop;
        char *bytes = text_room(&run, stop - start);
        if (!target_read(start, bytes, stop - start))
            target_is_gone();
        for (; edit < next; edit++)
            if (is_due(batch, edit, first))
                memcpy(bytes + (edit->address - start), edit->bytes, edit->size);
        target_write(start, bytes, stop - start);
    }
}

/* Leaves in the batch what was blocked. False if the threads could not be stopped. */
static bool try_batch(struct batch *batch, size_t group_count)
{
    struct crowd crowd = {0};
    memset(batch->is_blocked, 0, group_count);
    if (!calls_have_own_thread())
        stack_for_each_way_back(calls_thread(), block_at, batch);
    else if (!crowd_hold(&crowd, calls_thread()->tid))
        return false;
    for (const struct thread *each = crowd.threads; each < crowd.threads + crowd.count; each++)
        if (each->state == THREAD_HELD)
            stack_for_each_way_back(each, block_at, batch);
    write_edits(batch, EDIT_FIRST);
    write_edits(batch, 0);
    crowd_release(&crowd);
    size_t left = 0;
    for (size_t i = 0; i < batch->count; i++)
        if (batch->is_blocked[batch->edits[i].group])
            batch->edits[left++] = batch->edits[i];
    batch->count = left;
    return true;
}

/* Takes whole groups from the front of the list, and numbers them from 0. */
static size_t take_groups(struct attach_edit *edits, size_t count, size_t *group_count)
{
    size_t taken = 0, pages = 0;
    uint64_t page = 0;
    for (*group_count = 0; taken < MIN(count, BATCH_EDITS) && pages < BATCH_PAGES; ++*group_count) {
        pages += edits[taken].address / PAGE != page;
        page = edits[taken].address / PAGE;
        for (uint32_t group = edits[taken].group; taken < count && edits[taken].group == group;)
            edits[taken++].group = (uint32_t)*group_count;
    }
    return taken;
}

void edits_make(struct attach_edit *edits, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!edits[i].size || edits[i].size > EDIT_SIZE_MAX || !edits[i].address ||
            edits[i].address > INT64_MAX)
            return;
    int failed_stops = 0;
    for (size_t taken, group_count; count; edits += taken, count -= taken) {
        taken = take_groups(edits, count, &group_count);
        struct batch batch = {edits, taken, array_new(group_count, sizeof(bool))};
        qsort(edits, taken, sizeof *edits, compare_addresses);
        /* A thread that we have borrowed does not move. */
        for (int stops = calls_have_own_thread() ? STOPS_MAX : 1;
             stops && failed_stops < FAILED_STOPS_MAX; usleep(PAUSE_US)) {
            if (try_batch(&batch, group_count))
                stops--;
            else
                failed_stops++;
            if (!batch.count || !stops)
                break;
        }
        free(batch.is_blocked);
    }
}
