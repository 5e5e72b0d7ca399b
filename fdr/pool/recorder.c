#include "fdr/pool/recorder.h"

/* Counted and not timed, since a system call filter may refuse the clock. */
enum { SLICE_MS = 20, SLICES = 150 };

void pool_wake_recorder(struct pool *pool)
{
    _Atomic uint32_t *asleep = &pool->header->recorder.asleep;
    if (*asleep && atomic_exchange(asleep, 0))
        futex_wake_all(asleep);
}

bool pool_wait_for_recorder(struct pool *pool, _Atomic uint32_t *futex, uint32_t seen,
                            struct patience *patience)
{
    struct recorder_section *recorder = &pool->header->recorder;
    uint32_t round = recorder->round;
    if (round != patience->round)
        *patience = (struct patience){round, 0};
    if (patience->slices >= SLICES)
        recorder->stalled_round = round;
    if (recorder->stalled_round == round || !pool_has_recorder(pool) || pool_recorder_died(pool))
        return false;
    futex_wait(futex, seen, SLICE_MS * NS_PER_MS);
    patience->slices += *futex == seen;
    return true;
}
