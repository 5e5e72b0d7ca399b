#ifndef FDR_TICKS_H
#define FDR_TICKS_H

#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

/* The kernel may find that the counter differs between CPUs, or stops. */
#define TICKS_MAY_BE_UNSTABLE 1

/* Not rdtscp, which costs twice as much: the order of a thread's events comes from the log. */
static inline uint64_t ticks_of_counter(void)
{
    return __builtin_ia32_rdtsc();
}

/* In nanoseconds. Inline, since a call would make every event save more registers. */
static inline uint64_t ticks_of_kernel(void)
{
    struct timespec now = {0};
    long result = SYS_clock_gettime;
    __asm__ volatile("syscall"
                     : "+a"(result), "+m"(now)
                     : "D"(CLOCK_MONOTONIC_RAW), "S"(&now)
                     : "rcx", "r11");
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* 0: the rate has to be measured. */
static inline uint64_t ticks_stated_rate(void)
{
    return 0;
}

#endif
