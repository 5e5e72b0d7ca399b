/* Reads the program's memory through pointers that may be wild. The kernel does it, unless the
 * address is in memory that cannot go away meanwhile. Context: a hook; errno stays as it is. */
#ifndef RUNTIME_EVENT_VALUES_PEEK_H
#define RUNTIME_EVENT_VALUES_PEEK_H

#include "runtime/event/track.h"

#pragma GCC visibility push(hidden)

typedef uint64_t __attribute__((aligned(1), may_alias)) loose_word;

/* Not memcpy(), which changes vector registers and may be traced. */
static inline void copy_bytes(void *to, const void *from, size_t size)
{
    size_t at = 0;
    for (; at + sizeof(loose_word) <= size; at += sizeof(loose_word))
        *(loose_word *)((char *)to + at) = *(const volatile loose_word *)((const char *)from + at);
    for (; at < size; at++)
        ((char *)to)[at] = ((const volatile char *)from)[at];
}

enum { PEEK_WINDOWS = 4, PEEK_WINDOW_SIZE = 64 };

/* For one event. Paths often share their first steps, and a text often follows the pointer to it,
 * so the kernel reads a window from each small piece on. */
struct peeker {
    uintptr_t frame;
    size_t reads; /* 0 at first; the rest needs no value. */
    struct window {
        uintptr_t start;
        size_t size;
        char bytes[PEEK_WINDOW_SIZE];
    } windows[PEEK_WINDOWS];
};

/* These return how many bytes they could copy. */
size_t peek_bytes(struct peeker *peeker, void *to, uintptr_t from, size_t size);
/* It stops after a zero, and copies nothing behind that. */
size_t peek_string(struct peeker *peeker, char *to, uintptr_t from, size_t size);

/* Memory that is read directly. Written under the control lock, and by peek_distrust(). */
struct trusted_memory {
    _Atomic uintptr_t program_start, program_end;
    _Atomic uintptr_t heap_start; /* It ends at the break, and counts while there is one thread. */
    _Atomic bool stacks;          /* A thread's own, above the event's frame. */
    _Atomic uint32_t changes;     /* How often the program has made memory unreadable. */
};
extern struct trusted_memory trusted_memory;

/* The program is about to make this range unreadable. Context: any. */
void peek_distrust(uintptr_t start, size_t size);

#pragma GCC visibility pop

#endif
