/* Reads from the loaded files' unwind tables where a function keeps its caller's registers. The
 * usual unwinders cannot serve an event: they wait for the loader, and trust the stack. */
#ifndef RUNTIME_EVENT_STACKS_FRAME_RULES_H
#define RUNTIME_EVENT_STACKS_FRAME_RULES_H

#include "patcher/unwind/rules.h"

struct frame_rules {
    struct rules rules;
    uint64_t return_column;
    uintptr_t function; /* Where its code starts. */
};

enum rules_result {
    RULES_FOUND,
    RULES_UNKNOWN,
    RULES_IN_STUB, /* A few instructions without rules, among functions that have them. */
};

/* Notes where the files that are loaded now have their tables. Context: own work; waits for the
 * loader. */
void frame_rules_note_files(void);

/* `checked` starts as NULL, and spares later calls a system call. Context: own work. */
enum rules_result frame_rules_at(uintptr_t code, const void **checked, struct frame_rules *rules);

#endif
