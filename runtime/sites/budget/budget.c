/* The program earns credit as it uses the CPU, and pays for each call that is traced. In debt, the
 * functions that are called most go untimed, and where that is not enough they go off, until the
 * rest can be paid for. */
#include "runtime/sites/budget/budget.h"

#include "runtime/event/slow/timing/dropped.h"
#include "runtime/event/slow/timing/untimed.h"
#include "runtime/event/slow/trigger.h"
#include "runtime/event/timing/fast.h"
#include "runtime/event/timing/samples.h"
#include "runtime/sites/budget/id_list.h"
#include "runtime/sites/budget/throttled.h"
#include "runtime/sites/ids.h"
#include "runtime/sites/modules.h"
#include "runtime/sites/tails.h"

#include <stdlib.h>
#include <sys/param.h>

#define MS(count) ((count) * (int64_t)NS_PER_MS)
#define QUICKEST_REVIEW (MS(1) / 2)
#define STEADY_REVIEW MS(4)
#define IDLE_REVIEW MS(16)
#define WINDOW MS(40)
#define SEARCH_REST MS(50)
#define CREDIT_SPAN MS(50)       /* Of CPU time, whose earnings can be saved up. */
#define LEAST_ALARM (MS(1) / 10) /* Of cost, for which the review is woken early. */

enum { SEARCH_PART = 4, SEARCH_PAUSE_FACTOR = 50 };
enum { PPM = 1000000, SAMPLES_TO_JUDGE = 48, DEBT_SPANS = 4 };
/* Scattered events miss the caches and the branch predictor, and switching and saving cost too: in
 * real programs a call costs about twice what it does in a loop. */
enum { SPENT_PERCENT = 45 };
/* While tracing takes most of the time, what remains is hard to measure: so it is taken as at least
 * this share, and one review removes no more than all but this share of the cost. */
enum { ROUGH_SHARE = 8 };

struct function {
    uint32_t samples; /* In this window. */
    uint32_t callers[CALLERS_LOGGED];
};

static struct budget {
    int64_t share_ppm, timed_ns, untimed_ns; /* What a sample stands for. */
    int64_t credit, cpu_ns, now;
    uint32_t samples_read;
    uint32_t samples_per_charged; /* Lately; the others were of pinned functions. */
    int64_t window_start, window_base, window_samples, window_cost;
    int64_t stored_samples; /* Fewer than window_samples if the queue overflowed. */
    int64_t last_search;
    bool on_trial; /* Something has just been switched, and the next window judges that. */
    struct scratch functions;
    struct id_list sampled;
} budget;

static struct function *function_of(uint32_t id)
{
    return (struct function *)budget.functions.bytes + id;
}

static int64_t most_credit(void)
{
    return CREDIT_SPAN * budget.share_ppm / PPM;
}

/* The process's clock sees a running thread's time only at the scheduler's ticks, up to 10 ms
 * apart. Reading that thread's own clock brings it up to date. */
static int64_t process_cpu_ns(void)
{
    for (size_t i = 0; i < SAMPLED_CPUS; i++)
        if (PEEK(samples.threads[i]))
            thread_cpu_ns(atomic_exchange(&samples.threads[i], 0));
    return (int64_t)clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

/* The review sleeps for milliseconds, but is woken when the credit may be gone. Returns false if
 * that is so already. */
static bool set_alarm(void)
{
    int64_t count = budget.on_trial ? 0 : MAX(budget.credit, LEAST_ALARM) / budget.timed_ns;
    count = MAX(count, SAMPLES_TO_JUDGE) * MAX(budget.samples_per_charged, 1);
    samples.alarm = budget.samples_read + (uint32_t)count;
    return samples.count - budget.samples_read <= count;
}

static void start_measuring(void)
{
    budget.credit = most_credit() / 4;
    budget.cpu_ns = process_cpu_ns();
    budget.samples_read = samples.count;
    set_alarm();
}

void budget_start(const struct sink *sink, uint64_t budget_ppm)
{
    if (!budget_ppm)
        return;
    scratch_free(&budget.functions);
    scratch_free(&budget.sampled.memory);
    throttled_forget();
    int64_t event_ps = (int64_t)fdr_event_cost_ps(&sink->clock);
    budget = (struct budget){
        .share_ppm = (int64_t)budget_ppm * SPENT_PERCENT / 100,
        .timed_ns = event_ps * SAMPLE_PERIOD / 1000,
        .untimed_ns = (int64_t)fdr_untimed_cost_ps((uint64_t)event_ps) * SAMPLE_PERIOD / 1000,
    };
    start_measuring();
    process.sampling = true;
}

void budget_after_fork(void)
{
    if (process.sampling)
        start_measuring();
}

static void note_caller(struct function *function, uint32_t caller)
{
    uint32_t *place = function->callers;
    while (place < function->callers + CALLERS_LOGGED - 1 && *place && *place != caller)
        place++;
    *place = caller;
}

/* Returns what the calls that they stand for have cost. That of pinned functions is the user's
 * choice, and the others do not pay for it. */
static int64_t read_samples(void)
{
    uint32_t count = samples.count - budget.samples_read, stored = MIN(count, SAMPLE_SLOTS);
    uint32_t end = ids_end(), charged = 0;
    int64_t cost = 0;
    budget.samples_read += count;
    if (!count || !scratch_reserve(&budget.functions, end * sizeof(struct function)))
        return 0;
    for (uint32_t back = 1; back <= stored; back++) {
        union sample sample = {PEEK(samples.slots[(budget.samples_read - back) % SAMPLE_SLOTS])};
        uint32_t id = sample.id;
        if (!id || id >= end || choice_is_pinned(id_tables->choices[id]) ||
            !(function_of(id)->samples || id_list_add(&budget.sampled, id)))
            continue;
        charged++;
        cost += sample.is_untimed ? budget.untimed_ns : budget.timed_ns;
        function_of(id)->samples++;
        if (sample.caller && sample.caller != id)
            note_caller(function_of(id), sample.caller);
    }
    budget.stored_samples += charged;
    budget.window_samples += (int64_t)charged * count / stored;
    budget.samples_per_charged = MIN(stored / MAX(charged, 1), SAMPLES_TO_JUDGE);
    return cost * count / stored;
}

static void open_window(void)
{
    while (budget.sampled.count)
        function_of(ids_in(&budget.sampled)[--budget.sampled.count])->samples = 0;
    budget.window_start = budget.now;
    budget.window_base = budget.window_cost = budget.window_samples = budget.stored_samples = 0;
}

static int most_sampled_first(const void *left, const void *right)
{
    uint32_t a = function_of(*(const uint32_t *)left)->samples,
             b = function_of(*(const uint32_t *)right)->samples;
    return (a < b) - (a > b);
}

static int64_t window_allowance(void)
{
    return MAX(budget.window_base, budget.window_cost / ROUGH_SHARE) * budget.share_ppm / PPM;
}

/* What the function's samples stand for: as it is, or at the least while it stays on. */
static int64_t cost_of(uint32_t id, bool at_least)
{
    bool untimed = is_untimed(id) || (at_least && untimed_is_possible(process.sink, id));
    return function_of(id)->samples * (untimed ? budget.untimed_ns : budget.timed_ns);
}

static int64_t total_cost(bool at_least)
{
    int64_t total = 0;
    for (size_t i = 0; i < budget.sampled.count; i++)
        total += cost_of(ids_in(&budget.sampled)[i], at_least);
    return total;
}

/* Returns how many functions it changed. */
static int relieve_hottest(void *unused)
{
    (void)unused;
    uint32_t *ids = ids_in(&budget.sampled);
    qsort(ids, budget.sampled.count, sizeof *ids, most_sampled_first);
    for (size_t i = 0; i < budget.sampled.count; i++)
        if (!choice_is_on(id_tables->choices[ids[i]]))
            function_of(ids[i])->samples = 0;
    int count = 0;
    int64_t remaining = total_cost(true);
    int64_t goal = MAX(window_allowance() * budget.stored_samples / budget.window_samples,
                       total_cost(false) / ROUGH_SHARE);
    for (size_t i = 0; i < budget.sampled.count && remaining > goal; i++) {
        struct function *function = function_of(ids[i]);
        if (function->samples && throttled_add(ids[i], function->callers, budget.now)) {
            remaining -= cost_of(ids[i], true);
            function->samples = 0;
            count++;
        }
    }
    remaining = total_cost(false);
    for (size_t i = 0; i < budget.sampled.count && remaining > goal; i++) {
        int64_t before = cost_of(ids[i], false);
        if (before && !is_untimed(ids[i]) && untimed_begin(process.sink, ids[i])) {
            remaining -= before - cost_of(ids[i], false);
            count++;
        }
    }
    return count;
}

static enum retry_kind affordable_retry(void)
{
    return budget.credit >= most_credit() / 2 ? RETRY_WITH_CREDIT : RETRY_IN_DEBT;
}

static int retry_some(void *unused)
{
    (void)unused;
    return throttled_retry(affordable_retry(), budget.now);
}

static int retry_all(void *unused)
{
    (void)unused;
    tails_list_functions();
    return throttled_retry(RETRY_ALL, budget.now);
}

/* Once a watched call has taken a part of its time, everything goes on for a moment, so that the
 * call shows where it is. If such calls are common, only those that take all of it are helped. */
static int show_slow_calls(void)
{
    bool is_rare = budget.now - budget.last_search > SEARCH_REST;
    if (!trigger_is_armed() || !throttled_exist() || (!is_rare && budget.credit < -most_credit()) ||
        !dropped_choose_tracks(process.sink, is_rare ? SEARCH_PART : 1))
        return 0;
    uint64_t start = ticks_now();
    int switched = modules_update(retry_all, NULL);
    dropped_ask(start);
    budget.last_search = budget.now;
    /* Switching them off again will take as long. */
    budget.credit -= (int64_t)fdr_clock_ns(&process.sink->clock, ticks_now() - start);
    return switched;
}

static int64_t pause_after(int64_t cost)
{
    int64_t pause = cost ? STEADY_REVIEW : IDLE_REVIEW;
    if (!trigger_is_armed() || !throttled_exist())
        return pause;
    int64_t part = (int64_t)fdr_clock_ns(&process.sink->clock, process.trigger_ticks / SEARCH_PART);
    /* With thousands of threads, looking at each takes a while. */
    int64_t took = (int64_t)clock_ns(CLOCK_MONOTONIC) - budget.now;
    return MIN(pause, MAX(MAX(part, QUICKEST_REVIEW), took * SEARCH_PAUSE_FACTOR));
}

uint64_t budget_review(void)
{
    int64_t cpu_ns = process_cpu_ns(), cost = read_samples(), base = cpu_ns - budget.cpu_ns - cost;
    budget.cpu_ns = cpu_ns;
    budget.now = (int64_t)clock_ns(CLOCK_MONOTONIC);
    budget.credit += base * budget.share_ppm / PPM - cost;
    budget.credit = MAX(MIN(budget.credit, most_credit()), -DEBT_SPANS * most_credit());
    budget.window_base += base;
    budget.window_cost += cost;

    int switched = show_slow_calls();
    bool judged = budget.window_samples >= SAMPLES_TO_JUDGE,
         old = budget.now - budget.window_start > WINDOW;
    if (switched <= 0 && judged && budget.window_cost > window_allowance() &&
        (budget.credit < 0 || budget.on_trial))
        switched = modules_update(relieve_hottest, NULL);
    if (switched <= 0 && throttled_are_due(affordable_retry(), budget.now))
        switched = modules_update(retry_some, NULL);
    budget.on_trial = switched > 0 || (budget.on_trial && !judged && !old);
    if (switched > 0 || (old && judged))
        open_window();
    if (switched > 0) {
        /* What was sampled while the sleds were being switched belongs to the past. */
        budget.credit -= (samples.count - budget.samples_read) * budget.timed_ns;
        budget.samples_read = samples.count;
    }
    if (!set_alarm())
        return 0;
    return (uint64_t)pause_after(cost);
}
