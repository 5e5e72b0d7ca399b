#include "tools/base/array.h"
#include "tools/why/why.h"

#include <stdlib.h>

/* A guess leaves out calls whose excess is below this part of the greatest. */
enum { LEAST_EXCESS_PART = 20 };

static uint64_t weight_of(const struct why *why, const struct incident *incident)
{
    uint64_t time = incident_time(incident), usual = why->guesses ? incident->usual.median : 0;
    return time > usual ? time - usual : 0;
}

static int weightiest_first(const void *a, const void *b, void *why)
{
    const struct incident *left = a, *right = b;
    int order = ORDER(weight_of(why, right), weight_of(why, left));
    order = order ? order : ORDER(left->start, right->start);
    order = order ? order : ORDER(left->thread, right->thread);
    return order ? order : ORDER(left->function, right->function);
}

/* From the log's own calls. collect.c adds the nodes. */
static struct usual_call usual_of_census(const struct why *why, uint32_t function)
{
    uint64_t count = statistics_get(&why->statistics, function, STAT_COUNT);
    if (count < USUAL_CALLS_LEAST)
        return (struct usual_call){0};
    return (struct usual_call){.count = count,
                               .median = statistics_get(&why->statistics, function, STAT_MEDIAN)};
}

static void add_triggers(struct why *why)
{
    const struct trace *trace = why->trace;
    for (const struct trigger *trigger = trace->triggers;
         trigger < trace->triggers + trace->trigger_count; trigger++)
        ARRAY_ADD(why->incidents, why->count) = (struct incident){
            trigger->thread, trigger->function, trigger->start, trigger->end, .trigger = trigger};
}

static void add_slowest(struct why *why, const bool *wanted)
{
    for (uint32_t i = 0; i < why->trace->function_count; i++) {
        const struct tally *tally = &why->tallies[i];
        for (size_t j = 0; wanted[i] && j < tally->slowest_count; j++)
            ARRAY_ADD(why->incidents, why->count) =
                (struct incident){tally->slowest[j].thread, i, tally->slowest[j].start,
                                  tally->slowest[j].end, .usual = usual_of_census(why, i)};
    }
}

/* Triggers' files may overlap, and so hold the same call, or a part of it. */
static bool repeats_one(const struct why *why, const struct incident *incident, size_t count)
{
    for (const struct incident *other = why->incidents; other < why->incidents + count; other++)
        if (other->thread->tid == incident->thread->tid &&
            (other->thread == incident->thread || why->trace->trigger_count) &&
            other->start < incident->end && incident->start < other->end &&
            (why->guesses || other->function == incident->function))
            return true;
    return false;
}

static bool is_noise(const struct why *why, const struct incident *incident)
{
    return why->guesses &&
           (weight_of(why, incident) < incident->usual.median ||
            weight_of(why, incident) < weight_of(why, why->incidents) / LEAST_EXCESS_PART);
}

static void keep_weightiest(struct why *why)
{
    if (why->count)
        qsort_r(why->incidents, why->count, sizeof *why->incidents, weightiest_first, why);
    size_t kept = 0;
    for (size_t i = 0; i < why->count && kept < why->top; i++) {
        const struct incident *incident = &why->incidents[i];
        if (!kept || incident->trigger ||
            (!is_noise(why, incident) && !repeats_one(why, incident, kept)))
            why->incidents[kept++] = *incident;
    }
    why->count = kept;
}

/* A call that --only has chosen may be the one that its file was saved for. */
static const struct trigger *trigger_of(const struct trace *trace, const struct incident *incident)
{
    for (const struct trigger *trigger = trace->triggers;
         trigger < trace->triggers + trace->trigger_count; trigger++)
        if (trigger->thread == incident->thread && trigger->function == incident->function)
            return trigger;
    return NULL;
}

/* Its own file knows best. Another file's nodes would lack the functions that only this one has. */
static bool take_saved_usual(const struct trace *trace, struct incident *incident)
{
    struct usual_call usual = {0};
    if (incident->trigger)
        usual = trigger_usual_call(trace, incident->trigger);
    for (size_t i = 0; usual.count < USUAL_CALLS_LEAST; i++) {
        free(usual.nodes);
        if (i == trace->trigger_count)
            return false;
        usual = trace->triggers[i].function == incident->function
                    ? trigger_usual_call(trace, &trace->triggers[i])
                    : (struct usual_call){0};
        usual.node_count = 0;
    }
    incident->usual = usual;
    return incident->usual_is_saved = true;
}

static void choose_triggers(struct why *why)
{
    add_triggers(why);
    keep_weightiest(why);
    why->wanted = array_new(why->trace->function_count, sizeof *why->wanted);
    bool lacks_usual = false;
    for (struct incident *incident = why->incidents; incident < why->incidents + why->count;
         incident++)
        if (!take_saved_usual(why->trace, incident))
            lacks_usual = why->wanted[incident->function] = true;
    if (!lacks_usual)
        return;
    take_census(why);
    for (size_t i = 0; i < why->count; i++)
        if (!why->incidents[i].usual_is_saved)
            why->incidents[i].usual = usual_of_census(why, why->incidents[i].function);
}

void choose_incidents(struct why *why)
{
    if (!why->wanted && why->trace->trigger_count) {
        choose_triggers(why);
        return;
    }
    why->guesses = !why->wanted;
    take_census(why);
    if (why->guesses)
        why->wanted = guess_requests(why);
    add_slowest(why, why->wanted);
    keep_weightiest(why);
    for (struct incident *incident = why->incidents; incident < why->incidents + why->count;
         incident++) {
        incident->trigger = trigger_of(why->trace, incident);
        take_saved_usual(why->trace, incident);
    }
}
