/* With no trigger and no --only, the calls that matter are those of the outermost functions that
 * are called again and again, and do not wait for work. */
#include "tools/base/array.h"
#include "tools/why/why.h"

#include <stdlib.h>

/* A thread waits for work within so many calls of its loop, for this part of the time at least. */
enum { WAIT_LEVELS = 2, WAIT_PART = 10 };
enum { OFTEN = 100, NOTABLE_NS = 1000000 };

bool names_a_wait(const char *name)
{
    static const char *const words[] = {"poll", "select", "accept", "wait", "idle", "uring_enter"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strcasestr(name, words[i]))
            return true;
    return false;
}

static uint64_t calls_of(const struct why *why, uint32_t function)
{
    return statistics_get(&why->statistics, function, STAT_COUNT);
}

static bool repeats(const struct why *why, uint32_t function)
{
    return function != NO_CALLER && calls_of(why, function) >= USUAL_CALLS_LEAST;
}

/* A thread's own loop may be called by many threads, but each call lasts about as long as they. */
static bool lasts(const struct why *why, uint32_t function)
{
    if (!repeats(why, function))
        return true;
    const struct thread *thread = why->tallies[function].slowest->thread;
    return statistics_get(&why->statistics, function, STAT_MEDIAN) >
           (thread->end - thread->start) / 2;
}

static bool is_near_loop(const struct why *why, uint32_t function)
{
    for (int level = 0; level < WAIT_LEVELS; level++)
        if (lasts(why, function = why->tallies[function].caller))
            return true;
    return false;
}

/* A request that sleeps in every call looks the same, unless its values were asked for. */
static bool blocks_by_habit(const struct why *why, uint32_t function)
{
    const struct tally *tally = &why->tallies[function];
    return (!tally->has_values || is_in_libc(&why->trace->functions[function])) &&
           (tally->self_blocked > tally->time / WAIT_PART ||
            tally->time - tally->blocked < tally->time / WAIT_PART) &&
           (tally->blocked_calls > calls_of(why, function) / 2 || tally->blocked_calls > OFTEN);
}

static bool waits_by_name(const struct tally *tally)
{
    return tally->in_named_waits > tally->time / WAIT_PART;
}

static bool waits_for_work(const struct why *why, uint32_t function, bool by_habit)
{
    return !lasts(why, function) && is_near_loop(why, function) &&
           (waits_by_name(&why->tallies[function]) || (by_habit && blocks_by_habit(why, function)));
}

static bool stands_out(const struct why *why, uint32_t function)
{
    const struct slow_call_place *slowest = why->tallies[function].slowest;
    return slowest->end - slowest->start >
           2 * statistics_get(&why->statistics, function, STAT_MEDIAN) + NOTABLE_NS;
}

/* Returns whether a call of one of them stands out. */
static bool mark_requests(const struct why *why, bool *is_request, bool by_habit)
{
    uint32_t count = (uint32_t)why->trace->function_count;
    const struct tally *tallies = why->tallies;
    bool *is_loop = array_new(count, sizeof *is_loop), any = false;
    for (uint32_t i = 0; i < count; i++)
        if (waits_for_work(why, i, by_habit))
            for (uint32_t up = i; up != NO_CALLER && !is_loop[up]; up = tallies[up].caller)
                is_loop[up] = true;
    for (uint32_t i = 0; i < count; i++) {
        const struct tally *tally = &tallies[i];
        is_request[i] = !is_loop[i] && !lasts(why, i) &&
                        !(tally->names_a_wait && waits_by_name(tally)) &&
                        (lasts(why, tally->caller) || is_loop[tally->caller]);
        any |= is_request[i] && stands_out(why, i);
    }
    free(is_loop);
    return any;
}

bool *guess_requests(const struct why *why)
{
    bool *is_request = array_new(why->trace->function_count, sizeof *is_request);
    if (!mark_requests(why, is_request, true))
        mark_requests(why, is_request, false);
    return is_request;
}
