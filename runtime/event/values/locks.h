/* What glibc's locks say of themselves. They are read directly, as the function that is being
 * entered is about to read them too. Context: a hook. */
#ifndef RUNTIME_EVENT_VALUES_LOCKS_H
#define RUNTIME_EVENT_VALUES_LOCKS_H

#include "fdr/protocol/recipes.h"
#include "runtime/event/track.h"

#pragma GCC visibility push(hidden)

#define PEEK_FIELD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)

static inline bool mutex_is_busy(const pthread_mutex_t *mutex)
{
    enum { MUTEX_TYPE_MASK = 3 };
    return PEEK_FIELD(mutex->__data.__lock) &&
           (PEEK_FIELD(mutex->__data.__owner) != self.tid ||
            (mutex->__data.__kind & MUTEX_TYPE_MASK) == PTHREAD_MUTEX_NORMAL);
}

/* Whether a function with this role would have to wait for it now. */
bool lock_is_busy(enum role role, const void *lock);

/* The tid of a thread that holds it, or 0 if none is known. */
int32_t lock_holder(enum role role, const void *lock);

/* An rwlock does not know its readers, so each thread tells when it takes one and lets it go. */
void lock_note_reader(const void *lock, bool holds);
void locks_forget_readers(void);

/* The variables of one loaded file. Never freed. */
struct variables {
    struct variables *next;
    uintptr_t base;
    const struct variable *items;
    _Atomic size_t count; /* 0 once the file is unloaded. */
};

/* Context: the control lock. */
void locks_add_variables(struct variables *variables);

/* The name of the variable that holds this address, which becomes the offset in it; or "". */
const char *lock_name(uint64_t *address);

#pragma GCC visibility pop

#endif
