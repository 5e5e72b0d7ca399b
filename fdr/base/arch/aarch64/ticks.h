#ifndef FDR_TICKS_H
#define FDR_TICKS_H

#include <stdint.h>

/* The architecture demands one steady counter for all CPUs. */
#define TICKS_MAY_BE_UNSTABLE 0

/* GCC before 14 has no builtin that reads a system register. */
static inline uint64_t ticks_of_counter(void)
{
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

static inline uint64_t ticks_of_kernel(void)
{
    return ticks_of_counter();
}

static inline uint64_t ticks_stated_rate(void)
{
    uint64_t rate;
    __asm__ volatile("mrs %0, cntfrq_el0" : "=r"(rate));
    return rate;
}

#endif
