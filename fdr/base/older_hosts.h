/* Names that Luge uses and the oldest hosts lack: glibc 2.28, Linux 4.18 and GCC 8. The build
 * includes this before every file. An older kernel refuses the newer calls and flags, which each
 * use must allow for. */
#if !defined(FDR_BASE_OLDER_HOSTS_H) && !defined(__ASSEMBLER__)
#define FDR_BASE_OLDER_HOSTS_H

#include <elf.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif
#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

/* These have the same numbers on every CPU. */
#ifndef SYS_io_uring_enter
#define SYS_io_uring_enter 426
#endif
#ifndef SYS_clone3
#define SYS_pidfd_open 434
#define SYS_clone3 435
#endif
#ifndef SYS_pidfd_getfd
#define SYS_pidfd_getfd 438
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif

#ifndef GNU_PROPERTY_AARCH64_FEATURE_1_AND
#define GNU_PROPERTY_AARCH64_FEATURE_1_AND 0xc0000000
#define GNU_PROPERTY_AARCH64_FEATURE_1_BTI 1
#endif

#if !__GLIBC_PREREQ(2, 30)
#include <unistd.h>
#define gettid() ((pid_t)syscall(SYS_gettid))
#endif

#if !__GLIBC_PREREQ(2, 32)
#include <stdio.h>
/* Unlike strerror(), it takes no lock. */
static inline const char *strerrordesc_np(int error)
{
    return 0 <= error && error < _sys_nerr ? _sys_errlist[error] : NULL;
}
#define strerrorname_np strerrordesc_np /* The nearest that there is. */
#endif

#if !__GLIBC_PREREQ(2, 34)
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>
static inline void closefrom(int first)
{
    glob_t open_ones;
    if (glob("/proc/self/fd/*", GLOB_NOSORT, NULL, &open_ones)) {
        for (int fd = first, end = getdtablesize(); fd < end; fd++)
            close(fd);
        return;
    }
    for (size_t i = 0; i < open_ones.gl_pathc; i++) {
        long fd = strtol(open_ones.gl_pathv[i] + sizeof "/proc/self/fd", NULL, 10);
        if (fd >= first)
            close((int)fd);
    }
    globfree(&open_ones);
}
#endif

#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ < 11
#include <pthread.h>
#define __builtin_thread_pointer() ((void *)pthread_self())
#endif

#endif
