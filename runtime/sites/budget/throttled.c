#include "runtime/sites/budget/throttled.h"

#include "fdr/base/hash.h"
#include "fdr/pool/blocks.h"
#include "runtime/event/slow/trigger.h"
#include "runtime/sites/budget/id_list.h"
#include "runtime/sites/choices.h"
#include "runtime/sites/ids.h"
#include "runtime/sites/toggles.h"

#include <sys/param.h>

#define FIRST_RETRY (50 * (int64_t)NS_PER_MS)
#define LAST_RETRY ((int64_t)NS_PER_SECOND)

enum { FAILURES_TO_DROP = 3, SWITCHES_LOGGED = 16 };

struct attempts {
    int64_t retry_at;
    uint8_t failures;
    uint8_t switches;
    bool is_listed;
};

static struct throttled {
    struct scratch attempts; /* By id. */
    struct id_list list;
    int64_t next_retry;
} throttled;

static struct attempts *attempts_of(uint32_t id)
{
    return (struct attempts *)throttled.attempts.bytes + id;
}

void throttled_forget(void)
{
    scratch_free(&throttled.attempts);
    scratch_free(&throttled.list.memory);
    throttled = (struct throttled){0};
}

bool throttled_exist(void)
{
    return throttled.list.count;
}

static void log_switch(uint32_t id, bool on, const uint32_t callers[CALLERS_LOGGED])
{
    struct sink *sink = process.sink;
    struct attempts *attempts = attempts_of(id);
    /* The last that is logged is an off, which marks the counts as partial for good. */
    if (attempts->switches >= SWITCHES_LOGGED - 1)
        return;
    attempts->switches++;
    struct fdr_budget_block block = {ticks_now(), sink->naming_image, id, on};
    /* Once for all the processes of a forking server. */
    uint64_t key = hash_word(hash_word(block.image, id), attempts->switches) | 1;
    struct iovec parts[] = {{&block, sizeof block}, {(void *)callers, 0}};
    for (size_t i = 0; i < CALLERS_LOGGED && callers[i]; i++)
        parts[1].iov_len += sizeof *callers;
    if (!pool_find_block(&sink->pool, key).payload)
        pool_add_block(&sink->pool, FDR_BLOCK_BUDGET, key, parts, 2);
}

bool throttled_add(uint32_t id, const uint32_t callers[CALLERS_LOGGED], int64_t now)
{
    if (!scratch_reserve(&throttled.attempts, (id + 1) * sizeof(struct attempts)) ||
        !choices_throttle(id, true))
        return false;
    struct attempts *attempts = attempts_of(id);
    /* A function that stayed on for long starts afresh. */
    if (now - attempts->retry_at > LAST_RETRY)
        attempts->failures = 0;
    attempts->retry_at = now + MIN(FIRST_RETRY << attempts->failures, LAST_RETRY);
    attempts->failures += FIRST_RETRY << attempts->failures < LAST_RETRY;
    /* A slow call may need it back. */
    if (attempts->failures >= FAILURES_TO_DROP && !trigger_is_armed())
        choices_drop(id);
    attempts->is_listed = attempts->is_listed || id_list_add(&throttled.list, id);
    log_switch(id, false, callers);
    return true;
}

/* A program that has gone idle earns no credit, and is tried all the same, later. The first tries
 * do not wait for credit, since a patched function costs its jumps until they have failed. */
static bool is_due(const struct attempts *attempts, enum retry_kind kind, int64_t now)
{
    bool may_pay = kind == RETRY_WITH_CREDIT || attempts->failures < FAILURES_TO_DROP;
    return kind == RETRY_ALL || attempts->retry_at + (may_pay ? 0 : LAST_RETRY) <= now;
}

bool throttled_are_due(enum retry_kind kind, int64_t now)
{
    if (now < throttled.next_retry)
        return false;
    bool due = false;
    for (size_t i = 0; i < throttled.list.count; i++)
        due |= is_due(attempts_of(ids_in(&throttled.list)[i]), kind, now);
    return due || (throttled_exist() && toggles_left_exits_on());
}

/* Also switches off the exits that had to stay on for open calls. */
int throttled_retry(enum retry_kind kind, int64_t now)
{
    uint32_t *ids = ids_in(&throttled.list);
    size_t kept = 0;
    int count = 0;
    if (kind != RETRY_ALL)
        throttled.next_retry = now + FIRST_RETRY;
    for (size_t i = 0; i < throttled.list.count; i++) {
        struct attempts *attempts = attempts_of(ids[i]);
        bool due = is_due(attempts, kind, now);
        bool still_ours =
            id_tables->choices[ids[i]] & CHOICE_THROTTLED && choices_throttle(ids[i], !due);
        /* One that cannot come back stays listed until its exits are off too. */
        if (due && !still_ours && id_tables->choices[ids[i]] & CHOICE_THROTTLED) {
            still_ours = id_tables->groups[ids[i]] & LIVE_EXITS && choices_throttle(ids[i], true);
            due = false;
        }
        if (still_ours && due) {
            attempts->retry_at = now;
            log_switch(ids[i], true, (const uint32_t[CALLERS_LOGGED]){0});
            count++;
        }
        if ((attempts->is_listed = still_ours && !due))
            ids[kept++] = ids[i];
    }
    throttled.list.count = kept;
    return count;
}
