/* Ties the CPU's tick counter to the system's clocks. Async-signal-safe, with no floating point. */
#ifndef FDR_BASE_CLOCK_H
#define FDR_BASE_CLOCK_H

#include "ticks.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

#define NS_PER_SECOND 1000000000ULL
#define NS_PER_MS 1000000ULL

/* One instant on three clocks, as a log holds it. */
struct __attribute__((packed, may_alias)) fdr_clock_block {
    uint64_t ticks;
    uint64_t realtime_ns;
    uint64_t monotonic_ns;
};

struct fdr_clock {
    struct fdr_clock_block origin;
    uint64_t ticks_per_second;
    uint64_t origin_raw_ns; /* On CLOCK_MONOTONIC_RAW, which no time daemon slews. */
};

/* What this process adds to the counter, after that has stepped back; or TICKS_FROM_KERNEL. */
extern __attribute__((visibility("hidden"))) _Atomic int64_t ticks_correction;
#define TICKS_FROM_KERNEL INT64_MIN

static inline uint64_t ticks_now(void)
{
    int64_t correction = atomic_load_explicit(&ticks_correction, memory_order_relaxed);
    if (__builtin_expect(!correction, 1))
        return ticks_of_counter();
    return TICKS_MAY_BE_UNSTABLE && correction == TICKS_FROM_KERNEL
               ? ticks_of_kernel()
               : ticks_of_counter() + (uint64_t)correction;
}

/* Takes ticks from the kernel if that distrusts the counter. */
void clock_choose_source(void);

struct raw_instant {
    uint64_t ticks, ns; /* On CLOCK_MONOTONIC_RAW. */
};

struct raw_instant raw_instant_now(void);
struct fdr_clock_block fdr_clock_sample(void);

uint64_t clock_ns(clockid_t clock);

/* The CPU time of a thread of this process. */
static inline uint64_t thread_cpu_ns(int32_t tid)
{
    enum { THREAD_CLOCK = 6, TID_SHIFT = 3 }; /* As pthread_getcpuclockid() encodes them. */
    return clock_ns((clockid_t)(~(uint32_t)tid << TID_SHIFT | THREAD_CLOCK));
}

static inline struct timespec timespec_of(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)};
}

/* Takes the origin, and finds the rate to about 1 part in 10,000. Spins for about 0.3 ms on x86-64.
 */
struct fdr_clock fdr_clock_start(void);

/* The rate over all the time since the origin. Returns false, changing nothing, if this process
 * reads another counter than the origin's, as after a reboot or a suspend. */
bool fdr_clock_refine(struct fdr_clock *clock);

/* About what one recorded event adds to a program's run, in picoseconds. Takes some microseconds.
 */
uint64_t fdr_event_cost_ps(const struct fdr_clock *clock);

/* The same for an untimed one. It takes half as long in a loop, and more among other code. */
static inline uint64_t fdr_untimed_cost_ps(uint64_t timed_ps)
{
    return timed_ps * 5 / 8;
}

/* value * numerator / denominator, saturating; also for a denominator of 0. */
static inline uint64_t scale(uint64_t value, uint64_t numerator, uint64_t denominator)
{
    __uint128_t result = denominator ? (__uint128_t)value * numerator / denominator : UINT64_MAX;
    return result > UINT64_MAX ? UINT64_MAX : (uint64_t)result;
}

static inline uint64_t fdr_clock_ticks(const struct fdr_clock *clock, uint64_t ns)
{
    return scale(ns, clock->ticks_per_second, NS_PER_SECOND);
}

static inline uint64_t fdr_clock_ns(const struct fdr_clock *clock, uint64_t ticks)
{
    return scale(ticks, NS_PER_SECOND, clock->ticks_per_second);
}

#endif
