#include "tools/stats/profile.h"

#include "tools/base/array.h"
#include "tools/stats/percentiles.h"

#include <stdlib.h>

struct row {
    struct figures figures;
    const struct thread *thread;
    uint64_t counted_until; /* The end of the last outermost call on that thread. */
};

struct measuring {
    struct profile *profile;
    struct percentiles *percentiles;
};

static void add_call(struct row *row, const struct call *call, const struct thread *thread)
{
    uint64_t *of = row->figures.of, duration = call->end - call->start;
    of[CALLS]++;
    of[SELF] += call->self;
    of[LONGEST] = duration > of[LONGEST] ? duration : of[LONGEST];
    row->figures.clipped += (call->flags & (CALL_CLIPPED_START | CALL_CLIPPED_END)) != 0;
    if (call->end > row->counted_until || row->thread != thread) {
        of[TOTAL] += duration;
        row->counted_until = call->end;
        row->thread = thread;
    }
}

static void take(void *context, struct batch *batch)
{
    struct measuring *measuring = context;
    struct profile *profile = measuring->profile;
    for (const struct call *call = batch->calls; call < batch->calls + batch->call_count; call++) {
        uint32_t number =
            profile->renumbered ? profile->renumbered[call->function] : call->function;
        if (profile->stacks)
            number = stacks_enter(profile->stacks, call->depth, number);
        while (number >= profile->row_count)
            ARRAY_ADD(profile->rows, profile->row_count) = (struct row){0};
        add_call(&profile->rows[number], call, batch->thread);
        if (profile->percentiles)
            percentiles_add(measuring->percentiles, number, call->end - call->start);
    }
}

void profile_measure(struct profile *profile, const struct trace *trace)
{
    static const unsigned percents[] = {50, 99};
    struct measuring measuring = {profile, percentiles_new(percents, 2)};
    do {
        profile_free(profile);
        trace_walk(trace, (struct consumer){.take = take, .context = &measuring});
    } while (!percentiles_settle(measuring.percentiles));

    for (uint32_t i = 0; i < profile->row_count; i++) {
        if (!profile->rows[i].figures.of[CALLS])
            continue;
        profile->rows[i].figures.of[MEDIAN] = percentiles_get(measuring.percentiles, i, 0);
        profile->rows[i].figures.of[P99] = percentiles_get(measuring.percentiles, i, 1);
    }
    percentiles_free(measuring.percentiles);
}

const struct figures *profile_figures(const struct profile *profile, uint32_t number)
{
    static const struct figures none;
    return number < profile->row_count ? &profile->rows[number].figures : &none;
}

void profile_free(struct profile *profile)
{
    free(profile->rows);
    profile->rows = NULL;
    profile->row_count = 0;
}
