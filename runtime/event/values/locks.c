#include "runtime/event/values/locks.h"

#include "fdr/base/search.h"

/* glibc's bits in an rwlock's count of readers. */
enum { RWLOCK_IS_WRITERS_TURN = 1, RWLOCK_HAS_WRITER = 2, RWLOCK_READER_SHIFT = 3 };

enum { READER_LINES = 256, READERS_IN_LINE = 4 };

/* Threads share a line only if their tids collide. A reader that finds no room goes unnamed. */
static _Alignas(64) struct reader {
    _Atomic uintptr_t lock; /* 0 for a free place. */
    _Atomic int32_t tid;
} readers[READER_LINES][READERS_IN_LINE];

static struct variables *_Atomic all_variables;

static bool rwlock_is_busy(const pthread_rwlock_t *rwlock, bool to_write)
{
    unsigned state = PEEK_FIELD(rwlock->__data.__readers);
    if (to_write)
        return state & RWLOCK_HAS_WRITER || state >> RWLOCK_READER_SHIFT;
    return state & RWLOCK_HAS_WRITER &&
           (state & RWLOCK_IS_WRITERS_TURN ||
            rwlock->__data.__flags == PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
}

bool lock_is_busy(enum role role, const void *lock)
{
    if (role == ROLE_LOCKS_MUTEX)
        return mutex_is_busy(lock);
    /* A semaphore starts with its value. */
    return role == ROLE_TAKES_SEMAPHORE ? !PEEK_FIELD(*(const uint32_t *)lock)
                                        : rwlock_is_busy(lock, role == ROLE_LOCKS_TO_WRITE);
}

void lock_note_reader(const void *lock, bool holds)
{
    struct reader *line = readers[(uint32_t)self.tid % READER_LINES];
    for (struct reader *reader = line; reader < line + READERS_IN_LINE; reader++) {
        uintptr_t found = PEEK(reader->lock);
        if (holds && !found &&
            atomic_compare_exchange_strong(&reader->lock, &found, (uintptr_t)lock)) {
            POKE(reader->tid, self.tid);
            return;
        }
        if (!holds && found == (uintptr_t)lock && PEEK(reader->tid) == self.tid) {
            POKE(reader->tid, 0);
            atomic_store_explicit(&reader->lock, 0, memory_order_release);
            return;
        }
    }
}

void locks_forget_readers(void)
{
    for (size_t line = 0; line < READER_LINES; line++) {
        for (struct reader *each = readers[line]; each < readers[line] + READERS_IN_LINE; each++) {
            each->tid = 0;
            each->lock = 0;
        }
    }
}

static int32_t some_reader(const void *lock)
{
    for (size_t line = 0; line < READER_LINES; line++) {
        for (struct reader *each = readers[line]; each < readers[line] + READERS_IN_LINE; each++) {
            int32_t tid = PEEK(each->lock) == (uintptr_t)lock ? each->tid : 0;
            if (tid && each->lock == (uintptr_t)lock)
                return tid;
        }
    }
    return 0;
}

int32_t lock_holder(enum role role, const void *lock)
{
    const pthread_rwlock_t *rwlock = lock;
    int32_t tid = role == ROLE_LOCKS_MUTEX
                      ? PEEK_FIELD(((const pthread_mutex_t *)lock)->__data.__owner)
                  : PEEK_FIELD(rwlock->__data.__readers) & RWLOCK_IS_WRITERS_TURN
                      ? PEEK_FIELD(rwlock->__data.__cur_writer)
                      : some_reader(lock);
    /* A robust mutex marks its states with numbers that no thread has. */
    return 0 < tid && tid < FDR_FIRST_FIBER_TID ? tid : 0;
}

void locks_add_variables(struct variables *variables)
{
    variables->next = all_variables;
    all_variables = variables;
}

const char *lock_name(uint64_t *address)
{
    for (const struct variables *file = all_variables; file; file = file->next) {
        uint64_t wanted = *address - file->base;
        size_t low = COUNT_BEFORE(i, file->count, file->items[i].address <= wanted);
        if (low && wanted - file->items[low - 1].address < file->items[low - 1].size) {
            *address = wanted - file->items[low - 1].address;
            return (const char *)file->items + file->items[low - 1].name;
        }
    }
    return "";
}
