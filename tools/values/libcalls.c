#include "tools/values/libcalls.h"

#include <stdlib.h>

/* A parameter is NAME:KIND, or a dash if it is not recorded.
 *
 *     i  int      l  long     u  size_t   x  int, in hexadecimal     p  pointer
 *     s  path     d  descriptor, with its path     t  timespec       w  what is waited for
 *
 * A result is i, l or p with errno, or e for an error number. */
struct libcall {
    const char *name, *parameters;
    char result;
    enum role role;
};

#define TRANSFER "fd:d - size:u"
#define TRANSFER_AT TRANSFER " offset:l"
#define TRANSFER_PARTS "fd:d - parts:i"
#define OPEN "path:s flags:x"

static const struct libcall table[] = {
    /* Files. The library itself often uses the variants that no thread is cancelled in. */
    {"open", OPEN, 'i', ROLE_OPENS},
    {"__open_nocancel", OPEN, 'i', ROLE_OPENS},
    {"openat", "- " OPEN, 'i', ROLE_OPENS},
    {"creat", "path:s", 'i', ROLE_OPENS},
    {"close", "fd:d", 'i', ROLE_CLOSES},
    {"__close_nocancel", "fd:d", 'i', ROLE_CLOSES},
    {"close_range", "first:i last:i", 'i', ROLE_CHANGES_DESCRIPTORS},
    {"dup", "fd:d", 'i', ROLE_OPENS},
    {"dup2", "fd:d", 'i', ROLE_OPENS},
    {"dup3", "fd:d", 'i', ROLE_OPENS},
    {"pipe", "", 'i', ROLE_CHANGES_DESCRIPTORS},
    {"pipe2", "", 'i', ROLE_CHANGES_DESCRIPTORS},
    {"read", TRANSFER, 'l', ROLE_PLAIN},
    {"__read_nocancel", TRANSFER, 'l', ROLE_PLAIN},
    {"write", TRANSFER, 'l', ROLE_PLAIN},
    {"__write_nocancel", TRANSFER, 'l', ROLE_PLAIN},
    {"pread", TRANSFER_AT, 'l', ROLE_PLAIN},
    {"pwrite", TRANSFER_AT, 'l', ROLE_PLAIN},
    {"readv", TRANSFER_PARTS, 'l', ROLE_PLAIN},
    {"writev", TRANSFER_PARTS, 'l', ROLE_PLAIN},
    {"preadv", TRANSFER_PARTS " offset:l", 'l', ROLE_PLAIN},
    {"pwritev", TRANSFER_PARTS " offset:l", 'l', ROLE_PLAIN},
    {"preadv2", TRANSFER_PARTS " offset:l", 'l', ROLE_PLAIN},
    {"pwritev2", TRANSFER_PARTS " offset:l", 'l', ROLE_PLAIN},
    {"sendfile", "fd:d from:i - size:u", 'l', ROLE_PLAIN},
    {"splice", "from:i - fd:d - size:u", 'l', ROLE_PLAIN},
    {"copy_file_range", "from:i - fd:d - size:u", 'l', ROLE_PLAIN},
    {"fsync", "fd:d", 'i', ROLE_PLAIN},
    {"fdatasync", "fd:d", 'i', ROLE_PLAIN},
    {"syncfs", "fd:d", 'i', ROLE_PLAIN},
    {"sync", "", 0, ROLE_PLAIN},
    {"sync_file_range", "fd:d offset:l size:u", 'i', ROLE_PLAIN},
    {"ftruncate", "fd:d size:l", 'i', ROLE_PLAIN},
    {"truncate", "path:s size:l", 'i', ROLE_PLAIN},
    {"fallocate", "fd:d - offset:l size:l", 'i', ROLE_PLAIN},
    {"posix_fallocate", "fd:d offset:l size:l", 'e', ROLE_PLAIN},
    {"flock", "fd:d operation:x", 'i', ROLE_PLAIN},
    {"fcntl", "fd:d command:i", 'i', ROLE_PLAIN},
    {"stat", "path:s", 'i', ROLE_PLAIN},
    {"lstat", "path:s", 'i', ROLE_PLAIN},
    {"fstat", "fd:d", 'i', ROLE_PLAIN},
    {"fstatat", "- path:s", 'i', ROLE_PLAIN},
    {"statx", "- path:s", 'i', ROLE_PLAIN},
    {"access", "path:s", 'i', ROLE_PLAIN},
    {"getdents64", TRANSFER, 'l', ROLE_PLAIN},
    {"rename", "path:s to:s", 'i', ROLE_PLAIN},
    {"renameat", "- path:s - to:s", 'i', ROLE_PLAIN},
    {"unlink", "path:s", 'i', ROLE_PLAIN},
    {"unlinkat", "- path:s", 'i', ROLE_PLAIN},
    {"mkdir", "path:s", 'i', ROLE_PLAIN},
    {"rmdir", "path:s", 'i', ROLE_PLAIN},
    /* Sockets. */
    {"socket", "domain:i type:x", 'i', ROLE_OPENS},
    {"socketpair", "domain:i type:x", 'i', ROLE_CHANGES_DESCRIPTORS},
    {"accept", "fd:d", 'i', ROLE_OPENS},
    {"accept4", "fd:d", 'i', ROLE_OPENS},
    {"connect", "fd:d", 'i', ROLE_PLAIN},
    {"shutdown", "fd:d", 'i', ROLE_PLAIN},
    {"send", TRANSFER, 'l', ROLE_PLAIN},
    {"sendto", TRANSFER, 'l', ROLE_PLAIN},
    {"sendmsg", "fd:d", 'l', ROLE_PLAIN},
    {"sendmmsg", TRANSFER_PARTS, 'i', ROLE_PLAIN},
    {"recv", TRANSFER, 'l', ROLE_PLAIN},
    {"recvfrom", TRANSFER, 'l', ROLE_PLAIN},
    {"recvmsg", "fd:d", 'l', ROLE_PLAIN},
    {"recvmmsg", TRANSFER_PARTS, 'i', ROLE_PLAIN},
    /* Sleeping and polling. */
    {"sleep", "seconds:i", 0, ROLE_PLAIN},
    {"usleep", "microseconds:i", 'i', ROLE_PLAIN},
    {"nanosleep", "time:t", 'i', ROLE_PLAIN},
    {"clock_nanosleep", "clock:i flags:x time:t", 'e', ROLE_PLAIN},
    {"sched_yield", "", 0, ROLE_PLAIN},
    {"pause", "", 'i', ROLE_PLAIN},
    {"sigsuspend", "", 'i', ROLE_PLAIN},
    {"sigtimedwait", "", 'i', ROLE_PLAIN},
    {"poll", "- count:u timeout_ms:i", 'i', ROLE_PLAIN},
    {"ppoll", "- count:u", 'i', ROLE_PLAIN},
    {"select", "count:i", 'i', ROLE_PLAIN},
    {"pselect", "count:i", 'i', ROLE_PLAIN},
    {"epoll_wait", "fd:i - - timeout_ms:i", 'i', ROLE_PLAIN},
    {"epoll_pwait", "fd:i - - timeout_ms:i", 'i', ROLE_PLAIN},
    {"epoll_pwait2", "fd:i", 'i', ROLE_PLAIN},
    /* Locks and conditions. */
    {"pthread_mutex_lock", "lock:w", 'e', ROLE_LOCKS_MUTEX},
    {"pthread_mutex_timedlock", "lock:w", 'e', ROLE_LOCKS_MUTEX},
    {"pthread_mutex_clocklock", "lock:w", 'e', ROLE_LOCKS_MUTEX},
    {"pthread_rwlock_rdlock", "lock:w", 'e', ROLE_LOCKS_TO_READ},
    {"pthread_rwlock_timedrdlock", "lock:w", 'e', ROLE_LOCKS_TO_READ},
    {"pthread_rwlock_clockrdlock", "lock:w", 'e', ROLE_LOCKS_TO_READ},
    {"pthread_rwlock_wrlock", "lock:w", 'e', ROLE_LOCKS_TO_WRITE},
    {"pthread_rwlock_timedwrlock", "lock:w", 'e', ROLE_LOCKS_TO_WRITE},
    {"pthread_rwlock_clockwrlock", "lock:w", 'e', ROLE_LOCKS_TO_WRITE},
    {"pthread_rwlock_unlock", "", 0, ROLE_UNLOCKS_RWLOCK},
    {"pthread_cond_wait", "condition:w", 'e', ROLE_PLAIN},
    {"pthread_cond_timedwait", "condition:w", 'e', ROLE_PLAIN},
    {"pthread_cond_clockwait", "condition:w", 'e', ROLE_PLAIN},
    {"pthread_barrier_wait", "barrier:w", 0, ROLE_PLAIN},
    {"sem_wait", "semaphore:w", 'i', ROLE_TAKES_SEMAPHORE},
    {"sem_timedwait", "semaphore:w", 'i', ROLE_TAKES_SEMAPHORE},
    {"sem_clockwait", "semaphore:w", 'i', ROLE_TAKES_SEMAPHORE},
    /* Memory. */
    {"mmap", "- size:u - flags:x fd:d", 'p', ROLE_PLAIN},
    {"munmap", "address:p size:u", 'i', ROLE_PLAIN},
    {"mremap", "address:p - size:u", 'p', ROLE_PLAIN},
    {"madvise", "address:p size:u advice:i", 'i', ROLE_PLAIN},
    {"mprotect", "address:p size:u", 'i', ROLE_PLAIN},
    {"msync", "address:p size:u", 'i', ROLE_PLAIN},
    {"mlock", "address:p size:u", 'i', ROLE_PLAIN},
    /* Processes and threads. */
    {"fork", "", 'i', ROLE_PLAIN},
    {"execve", "path:s", 'i', ROLE_PLAIN},
    {"posix_spawn", "- path:s", 'e', ROLE_SPAWNS},
    {"posix_spawnp", "- path:s", 'e', ROLE_SPAWNS},
    {"wait", "", 'i', ROLE_PLAIN},
    {"waitpid", "pid:i", 'i', ROLE_PLAIN},
    {"wait4", "pid:i", 'i', ROLE_PLAIN},
    {"waitid", "- id:i", 'i', ROLE_PLAIN},
    {"pthread_create", "", 'e', ROLE_PLAIN},
    {"pthread_join", "", 'e', ROLE_PLAIN},
    {"pthread_timedjoin_np", "", 'e', ROLE_PLAIN},
};

const struct libcall *libcall_named(const char *symbol)
{
    for (const struct libcall *call = table; call < table + sizeof table / sizeof *table; call++)
        if (!strcmp(call->name, symbol))
            return call;
    return NULL;
}

static void add(struct draft *draft, const char *name, enum fdr_value_type type,
                enum capture_kind kind, struct fetch value)
{
    bool is_result = !strcmp(name, "retval") || type == FDR_VALUE_ERRNO;
    struct capture capture = {kind, 0, value, fetch_from(FETCH_CONSTANT, 0, UINT64_MAX)};
    draft_add(draft, (struct draft_field){name, type, is_result, capture, {0}, 0});
}

static void add_value(struct draft *draft, const char *name, char kind, struct place place)
{
    struct fetch value = place_read(&place, 0, strchr("ixde", kind) ? sizeof(int32_t) : WORD_SIZE);
    struct place target = place_at(value);
    if (kind == 't') {
        add(draft, "seconds", FDR_VALUE_SIGNED, CAPTURE_NUMBER, place_read(&target, 0, WORD_SIZE));
        add(draft, "nanoseconds", FDR_VALUE_SIGNED, CAPTURE_NUMBER,
            place_read(&target, WORD_SIZE, WORD_SIZE));
    } else if (kind == 's') {
        add(draft, name, FDR_VALUE_TEXT, CAPTURE_STRING, value);
    } else if (kind == 'w') {
        add(draft, name, FDR_VALUE_LOCK, CAPTURE_LOCK, value);
    } else {
        add(draft, name,
            kind == 'u'          ? FDR_VALUE_UNSIGNED
            : strchr("xp", kind) ? FDR_VALUE_HEX
                                 : FDR_VALUE_SIGNED,
            CAPTURE_NUMBER, value);
    }
    if (kind == 'd')
        add(draft, "path", FDR_VALUE_TEXT, CAPTURE_PATH, value);
    if (!strcmp(name, "lock"))
        add(draft, "holder", FDR_VALUE_HOLDER, CAPTURE_HOLDER, value);
    if (!strcmp(name, "retval"))
        add(draft, "errno", FDR_VALUE_ERRNO, kind == 'e' ? CAPTURE_ERROR : CAPTURE_ERRNO, value);
}

void libcall_add_fields(struct draft *draft, const struct libcall *call,
                        const struct convention *convention)
{
    const struct signature signature = {.convention = convention};
    struct text words = {0};
    text_put(&words, call->parameters);
    char *rest = text_string(&words);
    for (unsigned number = 1; rest; number++) {
        char *kind = strsep(&rest, " "), *name = strsep(&kind, ":");
        if (kind)
            add_value(draft, name, *kind, signature_plain_place(&signature, number, false));
    }
    if (call->result)
        add_value(draft, "retval", call->result, signature_plain_place(&signature, 0, false));
    draft->role = call->role;
    draft->libcall = call->name + strspn(call->name, "_");
    text_free(&words);
}
