/* A flame graph: every distinct stack, with the time spent in it. */
#ifndef TOOLS_REPORT_FLAME_H
#define TOOLS_REPORT_FLAME_H

#include "tools/output/destination.h"
#include "tools/stats/comparison.h"

struct flame {
    struct comparison comparison; /* By stack. The picture shows the stacks of its first trace. */
    const char *title;
    struct text *labels; /* By function. */
    uint32_t *order;     /* Each stack before its descendants; siblings by name. */
};

void flame_write_svg(const struct flame *flame, struct destination *destination);

#endif
