/* Writes each function's stub, and gathers all into a plan. */
#ifndef TOOLS_PLAN_STUBS_H
#define TOOLS_PLAN_STUBS_H

#include "tools/plan/unwind.h"
#include "tools/plan/windows.h"

struct stubs {
    const struct stub_arch *arch;
    struct plan_header header;
    struct text functions, windows, sleds, links, code; /* The plan's tables. */
    struct unwind unwind;
};

void stubs_open(struct stubs *stubs, const struct stub_arch *arch, const struct image *image);

/* For the function whose windows have just been chosen. It has at most one cold part. */
void stubs_add(struct stubs *stubs, const struct windows *windows);

/* Lists a function, so that a process can tell that it was asked for in vain. */
void stubs_leave_out(struct stubs *stubs, const struct part *function);

/* Appends the plan. False if it would be too large for its own offsets. */
bool stubs_close(struct stubs *stubs, struct text *plan);

#endif
