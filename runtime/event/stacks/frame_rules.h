/* Reads from the loaded files' unwind tables where a function keeps its caller's registers. The
 * usual unwinders cannot serve an event: they wait for the loader, and trust the stack. */
#ifndef RUNTIME_EVENT_STACKS_FRAME_RULES_H
#define RUNTIME_EVENT_STACKS_FRAME_RULES_H

#include <stdint.h>

/* DWARF's numbers for the general registers and the return address stay below this. */
enum { REGISTER_COUNT = 32 };

struct register_rule {
    enum { RULE_SAME, RULE_SAVED, RULE_MOVED, RULE_UNDEFINED, RULE_UNKNOWN } kind;
    int32_t value; /* An offset from the frame's address, or the other register. */
};

/* A frame's address is its caller's stack pointer: a register's value plus an offset. */
struct frame_rules {
    uint64_t base_register, return_register;
    int64_t offset;
    uintptr_t function; /* Where its code starts. */
    struct register_rule registers[REGISTER_COUNT];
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
