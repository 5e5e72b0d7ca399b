/* Shows the stubs' unwind tables to those that look for them by address: unwinders in the process,
 * and debuggers. One thread at a time, but for stub_frames_find(). */
#ifndef PATCHER_STUB_FRAMES_H
#define PATCHER_STUB_FRAMES_H

#include "patcher/code_pages.h"
#include "patcher/detours/plan.h"

struct stub_frames;

/* The stubs start `head_size` bytes into `memory`, and this fills in those bytes. NULL without
 * memory. */
struct stub_frames *stub_frames_show(uint8_t *memory, size_t head_size,
                                     const struct plan_header *header, uint16_t machine,
                                     struct span file);
void stub_frames_hide(struct stub_frames *frames);

struct stub_range {
    uintptr_t start, end;           /* The code. */
    const struct plan_index *index; /* Its unwind table. */
    uintptr_t file;                 /* An address in the file that it belongs to. */
};

/* All zero if the address is in no stub, and at no island. Context: any; async-signal-safe. */
struct stub_range stub_frames_find(uintptr_t address);

#endif
