#ifndef FDR_TICKS_H
#define FDR_TICKS_H

#include <stdint.h>

/* Not rdtscp, which costs twice as much: the order of a thread's events comes from the log. */
static inline uint64_t ticks_now(void)
{
    return __builtin_ia32_rdtsc();
}

/* 0: the rate has to be measured. */
static inline uint64_t ticks_stated_rate(void)
{
    return 0;
}

#endif
