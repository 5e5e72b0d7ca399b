/* A call's values, kept beyond its batch. */
#ifndef TOOLS_WHY_VALUES_H
#define TOOLS_WHY_VALUES_H

#include "tools/trace/trace.h"

/* All zero for a call without any. */
struct kept_values {
    char *text;     /* The telling ones, in parentheses. */
    char *json;     /* All, as an object. */
    int32_t holder; /* The tid that held the lock which the call waited for; or 0. */
};

struct kept_values keep_values(const struct batch *batch, const struct call *call);
void kept_values_free(struct kept_values *values);

bool is_in_libc(const struct function *function);

#endif
