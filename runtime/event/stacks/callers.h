/* Walks from an event up the real stack. What a stack holds above its first frame may be anything,
 * so no word is read before the kernel has said that it can be. Context: own work. */
#ifndef RUNTIME_EVENT_STACKS_CALLERS_H
#define RUNTIME_EVENT_STACKS_CALLERS_H

#include "runtime/event/stacks/frame_rules.h"

#include <stdbool.h>

/* DWARF's numbers for the general registers and the return address stay below this. */
enum { REGISTER_COUNT = 32 };

enum callers_end {
    CALLERS_GO_ON,
    CALLERS_UNKNOWN,      /* As in code that was generated, or built without unwind tables. */
    CALLERS_SIGNAL,       /* The last frame is a signal handler's. */
    CALLERS_DECLARED_END, /* The tables say that there is no caller, as where a thread starts. */
    CALLERS_BARE_END,     /* The return address leads nowhere, or into a stub. */
};

struct callers {
    uintptr_t frame;    /* The address of the last frame found. */
    uintptr_t function; /* Where its code starts. */
    enum callers_end end;

    uintptr_t code, registers[REGISTER_COUNT];
    uint32_t known; /* A bit for each register. */
    uintptr_t readable_page;
    const void *checked_table;
};

/* Stands at `frame`, which is that of a function that led to this call. */
void callers_start(struct callers *walk, uintptr_t frame);

/* Moves to the caller's frame. False at the end. */
bool callers_next(struct callers *walk);

#endif
