/* A flame graph: every distinct stack, with the time spent in it. */
#ifndef TOOLS_REPORT_FLAME_H
#define TOOLS_REPORT_FLAME_H

#include "tools/output/destination.h"
#include "tools/stats/profile.h"

struct flame {
    const struct trace *trace;
    const char *title;
    struct stacks stacks;
    struct profile profile;
    struct text *labels; /* By function. */
    uint32_t *order;     /* Each stack before its descendants; siblings by name. */
    uint64_t *own;       /* By stack: its time outside the children that the cuts keep. */
};

void flame_write_svg(const struct flame *flame, struct destination *destination);

#endif
