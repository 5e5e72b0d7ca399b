#include "fdr/base/clock.h"

#include <sys/syscall.h>
#include <unistd.h>

enum { CALIBRATION_TICKS = 750000, SAMPLE_TRIES = 8, RATE_TOLERANCE_DIVISOR = 200 };

uint64_t clock_ns(clockid_t clock)
{
    /* Not clock_gettime(), which programs and test tools replace with a clock of their own. */
    struct timespec now = {0};
    syscall(SYS_clock_gettime, clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* The tightest of a few tries, since any one may be interrupted. */
static struct fdr_clock_block sample(void)
{
    struct fdr_clock_block best = {0};
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < SAMPLE_TRIES; i++) {
        uint64_t realtime = clock_ns(CLOCK_REALTIME);
        uint64_t before = ticks_now();
        uint64_t monotonic = clock_ns(CLOCK_MONOTONIC);
        uint64_t spread = ticks_now() - before;
        if (spread <= least) {
            least = spread;
            best = (struct fdr_clock_block){before + spread / 2, realtime, monotonic};
        }
    }
    return best;
}

static uint64_t rate_since(struct fdr_clock_block origin)
{
    struct fdr_clock_block now = sample();
    if (now.monotonic_ns <= origin.monotonic_ns)
        return 0;
    return scale(now.ticks - origin.ticks, NS_PER_SECOND, now.monotonic_ns - origin.monotonic_ns);
}

struct fdr_clock fdr_clock_start(void)
{
    struct fdr_clock clock = {sample(), ticks_stated_rate()};
    if (!clock.ticks_per_second) {
        while (ticks_now() - clock.origin.ticks < CALIBRATION_TICKS)
            continue;
        clock.ticks_per_second = rate_since(clock.origin);
    }
    return clock;
}

bool fdr_clock_refine(struct fdr_clock *clock)
{
    uint64_t rate = rate_since(clock->origin), known = clock->ticks_per_second;
    if ((rate > known ? rate - known : known - rate) > known / RATE_TOLERANCE_DIVISOR)
        return false;
    if (!ticks_stated_rate())
        clock->ticks_per_second = rate;
    return true;
}

uint64_t fdr_event_cost_ps(const struct fdr_clock *clock)
{
    /* Beyond the clock: the trampoline, and the caches and predictors that it takes from others. */
    enum { READS = 100, BEYOND_CLOCK_PS = 4000 };
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < SAMPLE_TRIES; i++) {
        uint64_t start = ticks_now(), end = start;
        for (int read = 0; read < READS; read++)
            end = ticks_now();
        least = end - start < least ? end - start : least;
    }
    return fdr_clock_ns(clock, least * (1000 / READS)) + BEYOND_CLOCK_PS;
}
