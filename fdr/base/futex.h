/* Sleeping on a word that may be shared between processes. */
#ifndef FDR_BASE_FUTEX_H
#define FDR_BASE_FUTEX_H

#include "fdr/base/clock.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline void futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t ns)
{
    struct timespec limit = timespec_of(ns);
    syscall(SYS_futex, word, FUTEX_WAIT, expected, &limit);
}

/* As by a seccomp filter. glibc's own waits then end the process. */
static inline bool futex_is_refused(void)
{
    return syscall(SYS_futex, &(uint32_t){0}, FUTEX_WAKE_PRIVATE, 1) < 0;
}

static inline void futex_wake_all(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

#endif
