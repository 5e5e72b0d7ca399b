/* A file's .eh_frame: which stretches of code there are, and where each has its landing pads. */
#ifndef TOOLS_CODE_FRAMES_H
#define TOOLS_CODE_FRAMES_H

#include "patcher/unwind/rules.h"
#include "tools/code/image.h"

struct frames {
    struct frame_entry *entries; /* In the file's order. Each lies within one section of code. */
    size_t count;
};

/* Returns NULL, or what is wrong. Free `entries` either way. */
const char *frames_read(struct frames *frames, const struct image *image);

/* Exceptions from [start, end) land at `pad`. */
struct landing {
    uint64_t start, end, pad;
};

/* Calls `visit` for each. False if the table cannot be read. */
bool frames_for_each_landing(const struct frame_entry *entry, const struct image *image,
                             void (*visit)(void *context, struct landing), void *context);

#endif
